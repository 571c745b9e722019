#include "io/filter.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "io/regex.hpp"

namespace gpubench::io {

IdFilter::IdFilter(const std::string& pattern) : pattern_(pattern) {
  std::string posix;
  for (const char c : pattern) {
    posix += c;
    if (posix.ends_with("\\d")) posix.replace(posix.size() - 2, 2, "[0-9]");
  }
  try {
    regex_ = std::make_shared<Regex>(posix, RegexSyntax::posix);
  } catch (const std::invalid_argument& error) {
    throw BadInput(fmt::format("the filter '{:.100}' is not a POSIX extended regular expression that can be used: {}",
                               pattern, error.what()));
  }
}

bool IdFilter::passes(const std::string& id) const {
  try {
    return regex_->is_found_in(id);
  } catch (const RegexLimit& limit) {
    throw BadInput(fmt::format("the filter '{:.100}' {}", pattern_, limit.what()));
  }
}

}  // namespace gpubench::io
