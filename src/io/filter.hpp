// --filter: a regular expression that is searched for in case ids.
#pragma once

#include <regex.h>

#include <memory>
#include <string>

namespace gpubench {

class IdFilter {
 public:
  // POSIX extended syntax, with \d for a digit, in any letter case. "" passes all. Throws BadInput.
  explicit IdFilter(const std::string& pattern);

  bool passes(const std::string& id) const;

 private:
  std::shared_ptr<regex_t> compiled_;
};

}  // namespace gpubench
