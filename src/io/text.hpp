// Users' text: reading numbers and names from it, and keeping it text wherever it is shown.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench::io {

std::string_view trimmed(std::string_view text);
// The trimmed pieces, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);
// "a, b, c"
std::string joined(const std::vector<std::string>& pieces, std::string_view separator = ", ");
// "1 case", "2 cases"
std::string counted(std::size_t count, std::string_view noun);

// A finite number that fills the text, with a decimal point whatever the locale.
std::optional<double> parse_number(std::string_view text);

// Lower case without '-', '_', '.' and spaces, so that "ResNet-50" and "resnet50" are one name.
std::string loose_name(std::string_view name);
// "did you mean 'gemm'? (valid: conv, gemm)", without the question if nothing is near.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& valid);

// One line of valid UTF-8 with no control characters: those are spelled as \x1b.
std::string printable(std::string_view text);
// These are printable too.
std::string markdown_escaped(std::string_view text);
std::string xml_escaped(std::string_view text);  // Also for HTML, in attributes too.
std::string csv_field(std::string_view text);    // Never a formula.

}  // namespace gpubench::io
