// What llama.cpp's programs log around their figures: the cards and the build.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/output.hpp"
#include "tools/records.hpp"

namespace gpubench::tools {

struct LoggedCard {
  std::string api;  // In lower case. ROCm and MUSA log as CUDA does, and count as it.
  int index = 0;
  std::string name;
  bool integrated = false;
  double memory_gib = 0;  // If the log tells.
};

struct CardLog {
  std::vector<LoggedCard> cards;
  bool found_none = false;  // The program then runs on the processor, though its table names a GPU's backend.

  bool is_empty() const { return cards.empty() && !found_none; }
};

CardLog card_log(const Output& run);

// Those that did the row's work, of the cards that it or the log lists. A card that neither names has no name.
std::vector<LoggedCard> cards_of(const Record& row, const std::vector<std::string>& backends, const CardLog& log);

// The commit in "build: 1a2b3c4d (6100)", or "".
std::string_view commit_in(std::string_view line);

}  // namespace gpubench::tools
