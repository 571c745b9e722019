// The ways a command or a case can end early. Each message says what happened and what to try.
#pragma once

#include <stdexcept>

namespace gpubench {

// The user's input is wrong: exit status 2.
struct BadInput : std::runtime_error {
  using runtime_error::runtime_error;
};

// The device cannot be used at all: exit status 3 if no other can.
struct UnusableDevice : std::runtime_error {
  using runtime_error::runtime_error;
};

// The device lacks a type, a library or the memory for this case, which is skipped.
struct Unsupported : std::runtime_error {
  using runtime_error::runtime_error;
};

// The case gave a wrong answer or a time that cannot be trusted. The process is still sound.
struct CaseFailed : std::runtime_error {
  using runtime_error::runtime_error;
};

// A device call failed. A fault poisons its process, so the next case needs a new worker.
struct DeviceFault : std::runtime_error {
  using runtime_error::runtime_error;
};

// The device says that it is itself at fault, so no other plan would do better.
struct HardwareFault : DeviceFault {
  using DeviceFault::DeviceFault;
};

// Another member of the team is gone or silent, or the link to it is. The message names it. The team is of no more use.
struct TeamBroken : DeviceFault {
  using DeviceFault::DeviceFault;
};

}  // namespace gpubench
