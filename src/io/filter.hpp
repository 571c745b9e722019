// --filter: a regular expression that is searched for in case ids.
#pragma once

#include <memory>
#include <string>

namespace gpubench::io {

class Regex;

class IdFilter {
 public:
  // POSIX extended syntax, with \d for a digit, in any letter case. "" passes all. Throws BadInput.
  explicit IdFilter(const std::string& pattern);

  // Throws BadInput once the pattern has taken too much time or memory.
  bool passes(const std::string& id) const;

 private:
  std::string pattern_;
  std::shared_ptr<Regex> regex_;
};

}  // namespace gpubench::io
