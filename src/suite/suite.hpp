// Suite files, built-in suites and `WORKLOAD key=value` as checked cases (docs/suites.md). All here throws BadInput
// that names the file and the entry.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gpubench/params.hpp"

namespace gpubench::suite {

struct Suite {
  std::string name, description;
  std::vector<Case> cases;     // Two have the same id only if they differ in something else, such as `seed`.
  std::size_t duplicates = 0;  // Left out, as an earlier case is the same in every parameter.
  std::filesystem::path file;  // If it was read from one.
  bool built_in = false;
};

// What follows `gpubench run`: a file, "-", a built-in name, or a workload and its `key=value` words.
// A name that is both, alone, is the suite.
Suite load_suite(const std::vector<std::string>& words);

// `file` names it in errors and is where relative paths start. Its extension, if it has one, gives the syntax.
Suite parse_suite(const std::string& text, const std::filesystem::path& file);

std::vector<std::string> builtin_suite_names();

}  // namespace gpubench::suite
