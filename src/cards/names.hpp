// Card names as people type them, and as sellers and drivers write them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cards/card_table.hpp"

namespace gpubench::cards {

// The runs of letters and digits, in lower case.
std::vector<std::string> name_words(std::string_view name);
bool has_word(std::string_view name, std::string_view word);
// Run together, and without its leading brands: "3090ti" for "NVIDIA GeForce RTX 3090 Ti".
std::string without_brands(std::string_view name);

// A GeForce or workstation card, which runs above its rated boost clock and which owners can overclock.
bool is_desktop_card(std::string_view name);

// What the variants of one model share: "v100" for tesla-v100-sxm2-32gb.
inline const std::string& model_of(const Card& card) { return card.model; }
// Fills in its model and spellings.
void index_names(Card& card, const std::vector<std::string>& aliases);

// An exact model beats a longer name: "3090" is not also the RTX 3090 Ti. A modified card is matched only by its size.
std::vector<const Card*> cards_matching(const CardTable& table, std::string_view name);
// Whether it names a card with no seller's words around it.
bool is_plain_name(const CardTable& table, std::string_view name);

struct NamedCard {
  const Card* card = nullptr;
  std::string remark;     // If the name fits several variants: which one was taken, and the others.
  double memory_gib = 0;  // Of a computer that is sold in several sizes, if the name gives one.
};

// A name that fits no card, or several models, is BadInput that lists the choices.
NamedCard card_named(const CardTable& table, std::string_view name);

// Looks up many names, so that all the unknown ones are reported at once. The table must outlive it.
class CardLookup {
 public:
  explicit CardLookup(const CardTable& table) : table_(table) {}

  const CardTable& table() const { return table_; }
  NamedCard find(std::string_view name);  // Without a card if the name is unknown or ambiguous.
  void require_all_found() const;         // Throws BadInput.
  const std::vector<std::string>& remarks() const { return remarks_; }  // Each once.

 private:
  const CardTable& table_;
  std::vector<std::string> problems_, remarks_;
};

}  // namespace gpubench::cards
