#include "io/filter.hpp"

#include <fmt/format.h>

#include <array>

#include "gpubench/errors.hpp"

namespace gpubench {

IdFilter::IdFilter(const std::string& pattern) {
  std::string posix = pattern;
  for (std::size_t at = 0; (at = posix.find("\\d", at)) != std::string::npos;) posix.replace(at, 2, "[0-9]");
  auto compiled = std::make_unique<regex_t>();
  if (const int error = regcomp(compiled.get(), posix.c_str(), REG_EXTENDED | REG_ICASE | REG_NOSUB); error != 0) {
    std::array<char, 128> cause{};
    regerror(error, compiled.get(), cause.data(), cause.size());
    throw BadInput(
        fmt::format("the filter '{}' is not a POSIX extended regular expression: {}", pattern, cause.data()));
  }
  compiled_.reset(compiled.release(), [](regex_t* expression) {
    regfree(expression);
    delete expression;
  });
}

bool IdFilter::passes(const std::string& id) const { return regexec(compiled_.get(), id.c_str(), 0, nullptr, 0) == 0; }

}  // namespace gpubench
