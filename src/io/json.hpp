// JSON as gpubench reads and writes it. To look inside a Json, include <nlohmann/json.hpp>.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace gpubench::io {

using Json = nlohmann::ordered_json;

inline constexpr std::size_t kMaxNesting = 32;
inline constexpr std::size_t kMaxKeys = 256;  // In one object, whose keys are searched one by one.

// Comments are allowed. Bad syntax, a duplicate key or a limit passed is BadInput that names the place, but not the
// file.
Json parse_json(std::string_view text);

// Indented, with a list of numbers or strings on one line, and a final newline.
std::string json_text(const Json& value);
// On one line, without a newline. Both replace what is not valid UTF-8.
std::string json_line(const Json& value);

// A whole number as an integer, so that it is written without ".0".
Json json_number(double value);

}  // namespace gpubench::io
