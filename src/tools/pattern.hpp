// A user's regular expression, whose one group is a figure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpubench::tools {

// In the syntax of ECMAScript, where ^ and $ are the ends of a line. Throws BadInput.
void require_pattern(const std::string& pattern);

// The group of the last match. A match of more than 1000 characters may be missed.
std::optional<std::string> last_capture(std::string_view text, const std::string& pattern);

}  // namespace gpubench::tools
