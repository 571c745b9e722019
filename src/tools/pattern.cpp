#include "tools/pattern.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <utility>

#include "gpubench/errors.hpp"

namespace gpubench::tools {
namespace {

// The library recurses for each character of a pattern and of a match, so neither may be long.
constexpr std::size_t kLongestPattern = 500;
constexpr std::size_t kStep = 1500;
constexpr std::size_t kSlack = 400;

std::regex compiled(const std::string& pattern) {
  if (pattern.size() > kLongestPattern)
    throw BadInput(fmt::format("pattern is longer than the limit of {} characters", kLongestPattern));
  try {
    return std::regex(pattern, std::regex::ECMAScript | std::regex::multiline);
  } catch (const std::regex_error& error) {
    throw BadInput(fmt::format("pattern '{:.100}' is no regular expression: {}", pattern, error.what()));
  }
}

// A little before `at`: the start of a line if one is near, and else a place that is inside no number.
std::size_t boundary_before(std::string_view text, std::size_t at) {
  if (at <= kSlack) return 0;
  const std::string_view near = text.substr(at - kSlack, kSlack);
  std::size_t last = near.rfind('\n');
  if (last == std::string_view::npos) last = near.find_last_not_of("0123456789.,+-eE");
  return at - kSlack + last + 1;
}

}  // namespace

void require_pattern(const std::string& pattern) {
  if (const unsigned groups = compiled(pattern).mark_count(); groups != 1) {
    throw BadInput(fmt::format(
        R"(pattern must have one group, around the figure, as in 'score: ([\d.]+)'; it has {}. (?:...) is no group)",
        groups));
  }
}

std::optional<std::string> last_capture(std::string_view text, const std::string& pattern) {
  const std::regex expression = compiled(pattern);
  // Windows of two steps, from the end of the text back to its start.
  for (std::size_t end = text.size(), middle = text.size(); middle > 0;) {
    const std::size_t start = boundary_before(text, middle - std::min(middle, kStep));
    auto flags = std::regex_constants::match_default;
    if (start > 0) flags |= std::regex_constants::match_prev_avail;
    if (end < text.size()) flags |= std::regex_constants::match_not_eol;
    std::optional<std::string> found;
    for (std::cregex_iterator match(text.data() + start, text.data() + end, expression, flags), none; match != none;
         ++match) {
      if ((*match)[1].length() > 0) found = (*match)[1];
    }
    if (found) return found;
    end = std::exchange(middle, start);
  }
  return std::nullopt;
}

}  // namespace gpubench::tools
