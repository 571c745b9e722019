// How the enums of a result file are spelled, each list in its enum's order (docs/results.md).
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "gpubench/result.hpp"
#include "results/diagnosis.hpp"

namespace gpubench::results {

constexpr auto names_of(Status) { return std::array{"ok", "skipped", "failed"}; }
constexpr auto names_of(Better) { return std::array{"higher", "lower"}; }
constexpr auto names_of(Severity) { return std::array{"fault", "warning", "note"}; }
constexpr auto names_of(Blame) { return std::array{"card", "identity", "host", "unclear"}; }
constexpr auto names_of(Verdict) { return std::array{"keep", "return", "fix_host", "undecided"}; }
constexpr auto names_of(DroppedPlan::Cause) { return std::array{"refused", "wrong_answer", "fault", "hang"}; }
constexpr auto names_of(Throttle) {
  return std::array{"power_cap", "thermal", "power_brake", "hardware_slowdown", "other"};
}
constexpr auto names_of(Warning::Kind) {
  return std::array{"other", "not_verified", "noisy", "cpu_wait", "throttled", "shared_device", "cached", "spilled"};
}
constexpr auto names_of(Cause) {
  return std::array{"none",  "unsupported",    "out_of_memory", "wrong_answer", "bad_memory", "bad_timing", "bad_link",
                    "fault", "hardware_fault", "device_lost",   "timeout",      "overheated", "error"};
}

template <class Enum>
concept NamedEnum = requires(Enum value) {
  results::names_of(value);
};

constexpr std::string_view name_of(NamedEnum auto value) { return names_of(value).at(static_cast<std::size_t>(value)); }

constexpr std::string_view verdict_text(Verdict verdict) {
  return std::array{"KEEP", "RETURN", "FIX THE HOST", "UNDECIDED"}.at(static_cast<std::size_t>(verdict));
}

}  // namespace gpubench::results
