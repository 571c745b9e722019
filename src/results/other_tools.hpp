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
// The device of an import whose log names none.
inline constexpr std::string_view kUnnamedGpu = "unnamed GPU";
inline constexpr std::string_view kNotVerified = "not verified by gpubench";

// The headline's range over the repeats of a command.
std::optional<std::array<double, 2>> repeat_range(const Result& result);

// "" if the tool did not say.
std::string condition_of(const Result& result, std::string_view name);
// "version=4.2.0, backend=Vulkan": those that its id does not show.
std::string further_conditions(const Result& result);

// Whether the case is another program's.
bool is_unverified(const Result& result);
// The name, with " (not verified)" if it is.
std::string marked(const std::string& name, const Result& result);

}  // namespace gpubench::results
