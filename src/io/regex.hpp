// A user's regular expression, run by PCRE2 within limits of time and memory.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "io/regex_syntax.hpp"

namespace gpubench::io {

// A search was stopped. The message completes "the pattern ...", and says what to try.
struct RegexLimit : std::runtime_error {
  using runtime_error::runtime_error;
};

// For one thread at a time.
class Regex {
 public:
  static constexpr double kMostSeconds = 5;

  // All of its searches together may take `seconds` of processor time. Throws std::invalid_argument with the cause.
  Regex(std::string_view pattern, RegexSyntax syntax, double seconds = kMostSeconds);
  ~Regex();

  unsigned groups() const;

  // For short texts. Only a pattern with back-references makes it backtrack. Throws RegexLimit.
  bool is_found_in(std::string_view text);
  // The first group of the last match in which it is not empty. Matches do not overlap. Throws RegexLimit.
  std::optional<std::string_view> last_capture(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpubench::io
