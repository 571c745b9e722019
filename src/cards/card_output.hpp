// The card table as `gpubench cards` prints it. `format` is the value of --format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cards/card_table.hpp"

namespace gpubench::cards {

struct CardQuery {
  std::string sort;  // One of card_sort_keys().
  double min_memory_gib = 0, max_memory_gib = 1e9;
};

std::vector<std::string> card_sort_keys();

std::string format_card_list(const CardTable& table, const CardQuery& query, std::string_view format);
// `verbose` adds the notes, every published result and the sources.
std::string format_card(const CardTable& table, const Card& card, std::string_view format, bool verbose);
std::string format_equivalent(const Card& card, double claimed_tflops, std::string_view dtype, std::string_view format);

}  // namespace gpubench::cards
