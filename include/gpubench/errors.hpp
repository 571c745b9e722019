// The ways a command or a case can end early. Each message says what happened and what to try.
#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>

namespace gpubench {

// The user's input is wrong: exit status 2.
struct BadInput : std::runtime_error {
  using runtime_error::runtime_error;
};

// The device cannot be used at all: exit status 3 if no other can.
struct UnusableDevice : std::runtime_error {
  using runtime_error::runtime_error;
};

// Why a case was skipped or failed. Code decides by this, and the reason's text is for people.
enum class Cause : std::uint8_t {
  none,
  unsupported,  // The device lacks a type or a library.
  out_of_memory,
  wrong_answer,
  bad_memory,  // The memory test read back something else than it wrote.
  bad_timing,  // The clocks disagree, or the rate is impossible.
  bad_link,
  fault,           // A device call failed, or the worker crashed.
  hardware_fault,  // An uncorrectable ECC or NVLink error.
  device_lost,
  timeout,
  overheated,
  error,  // Anything else.
};

struct CaseError : std::runtime_error {
  CaseError(const std::string& reason, Cause why) : runtime_error(reason), cause(why) {}
  Cause cause;
};

// The device lacks a type, a library or the memory for this case, which is skipped.
struct Unsupported : CaseError {
  explicit Unsupported(const std::string& reason, Cause why = Cause::unsupported) : CaseError(reason, why) {}
};

// The case gave a wrong answer or a time that cannot be trusted. The process is still sound.
struct CaseFailed : CaseError {
  explicit CaseFailed(const std::string& reason, Cause why = Cause::error) : CaseError(reason, why) {}
};

// A device call failed. That can poison its process, so the next case needs a new worker.
struct DeviceFault : CaseError {
  explicit DeviceFault(const std::string& reason, Cause why = Cause::fault) : CaseError(reason, why) {}
};

// The device says that it is itself at fault, so no other plan would do better.
struct HardwareFault : DeviceFault {
  explicit HardwareFault(const std::string& reason, Cause why = Cause::hardware_fault) : DeviceFault(reason, why) {}
};

// Another rank is gone or silent, or the link to it is. The message names it. The team is of no more use.
struct TeamBroken : DeviceFault {
  explicit TeamBroken(const std::string& reason, Cause why = Cause::bad_link) : DeviceFault(reason, why) {}
};

inline Cause cause_of(const std::exception& error) {
  if (const auto* typed = dynamic_cast<const CaseError*>(&error)) return typed->cause;
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? Cause::out_of_memory : Cause::error;
}

}  // namespace gpubench
