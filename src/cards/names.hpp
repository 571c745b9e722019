// Card names as people type them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cards/card_table.hpp"

namespace gpubench::cards {

// The runs of letters and digits, in lower case.
std::vector<std::string> name_words(std::string_view name);
bool has_word(std::string_view name, std::string_view word);

// A GeForce or workstation card, which runs above its rated boost clock and which owners can overclock.
bool is_desktop_card(std::string_view name);

// What the variants of one model share: "v100" for tesla-v100-sxm2-32gb.
std::string model_of(const Card& card);

// An exact model beats a longer name: "3090" is not also the RTX 3090 Ti.
std::vector<const Card*> cards_matching(const CardTable& table, std::string_view name);

struct NamedCard {
  const Card* card = nullptr;
  std::string remark;  // If the name fits several variants: which one was taken, and the others.
};

// A name that fits no card, or several models, is BadInput that lists the choices.
NamedCard card_named(const CardTable& table, std::string_view name);

}  // namespace gpubench::cards
