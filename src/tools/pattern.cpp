#include "tools/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "gpubench/errors.hpp"

namespace gpubench::tools {
namespace {

io::Regex compiled(const std::string& pattern, double seconds = io::Regex::kMostSeconds) {
  try {
    return {pattern, io::RegexSyntax::ecmascript, seconds};
  } catch (const std::invalid_argument& error) {
    throw BadInput(
        fmt::format("pattern '{:.100}' is no regular expression that can be used: {}", pattern, error.what()));
  }
}

}  // namespace

void require_pattern(const std::string& pattern) {
  if (const unsigned groups = compiled(pattern).groups(); groups != 1) {
    throw BadInput(fmt::format(
        R"(pattern must have one group, around the figure, as in 'score: ([\d.]+)'; it has {}. (?:...) is no group)",
        groups));
  }
}

std::optional<std::string> last_capture(std::string_view text, const std::string& pattern, double timeout) {
  try {
    return std::optional<std::string>(compiled(pattern, std::min(timeout, io::Regex::kMostSeconds)).last_capture(text));
  } catch (const io::RegexLimit& limit) {
    // The message is saved in the result, and the pattern may name a home folder.
    throw BadInput(fmt::format("the pattern {}", limit.what()));
  }
}

}  // namespace gpubench::tools
