// A user's regular expression, whose one group is a figure.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "io/regex.hpp"

namespace gpubench::tools {

// In the syntax of ECMAScript, where ^ and $ are the ends of a line. Throws BadInput.
void require_pattern(const std::string& pattern);

// The group of the last match in plain_text(), whose lines end in LF. Throws BadInput if the search takes too much
// memory, or longer than either `timeout` or Regex::kMostSeconds.
std::optional<std::string> last_capture(std::string_view text, const std::string& pattern,
                                        double timeout = io::Regex::kMostSeconds);

}  // namespace gpubench::tools
