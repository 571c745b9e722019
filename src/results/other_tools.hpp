// Results whose figures are another program's (docs/other-tools.md).
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "gpubench/result.hpp"

namespace gpubench::results {

// Their workload, whether they were run or imported.
inline constexpr std::string_view kExternalWorkload = "external";
inline constexpr std::string_view kNotVerified = "not verified by gpubench";

// The metrics that hold the headline's range over the repeats of a command.
inline constexpr std::array<const char*, 2> kRepeatRangeKeys = {"repeats_min", "repeats_max"};
std::optional<std::array<double, 2>> repeat_range(const Result& result);

// "" if the tool did not say.
std::string condition_of(const Result& result, std::string_view name);
// "version=4.2.0, backend=CUDA": those that its id does not show.
std::string further_conditions(const Result& result);

// The name, with " (not verified)" if the id or workload is that of another program's figures.
std::string marked(const std::string& name, std::string_view id);

}  // namespace gpubench::results
