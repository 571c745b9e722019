// What may come next on a command line, from the declarations of the commands and the workloads.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace gpubench::cli {

struct Suggestion {
  std::string word, help;
};

struct Suggestions {
  std::vector<Suggestion> words;  // Whole words that start as the last one does.
  bool files = false;             // A path would do too.
};

// `line` runs from the program's name to the cursor.
Suggestions suggest(std::string_view line, const std::vector<Command>& commands);

}  // namespace gpubench::cli
