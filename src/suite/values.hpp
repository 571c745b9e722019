// From what users write to the value of a parameter, and back.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::suite {

// "1GiB", "512 MB" or "4096".
std::optional<double> parse_bytes(std::string_view text);
// "2.5", "500ms", "30 s", "10m" or "1h".
std::optional<double> parse_seconds(std::string_view text);

std::vector<std::string> byte_units();
std::vector<std::string> time_units();

// "half" and the like for "fp16".
std::vector<std::string> aliases_of(std::string_view choice);
// Whether a list of its values makes several cases.
bool may_sweep(const Parameter& parameter);

// Throws BadInput that says what the parameter takes. A relative path starts at `folder`.
Value parse_value(const Parameter& parameter, std::string_view text, const std::filesystem::path& folder);

// "1 to 65536", "fp32, fp16"
std::string accepted_values(const Parameter& parameter);

}  // namespace gpubench::suite
