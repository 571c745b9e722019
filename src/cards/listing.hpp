// A card's name among a seller's other words: "EVGA GeForce RTX 3090 FTW3 Ultra 24GB".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cards/card_table.hpp"

namespace gpubench::cards {

class Listing {
 public:
  explicit Listing(std::string_view text);

  // The rows whose model it names, whatever else it says.
  std::vector<const Card*> mentioned(const CardTable& table) const;
  // Those of them that nothing else in it contradicts.
  std::vector<const Card*> described(const CardTable& table) const;

  bool allows_vendor_of(const Card& card) const;
  bool is_laptop_part() const;
  // The size that it gives this card's memory, in GB, or 0.
  double memory_of(const Card& card) const;

 private:
  struct Mention {
    const Card* card = nullptr;
    std::size_t first = 0, end = 0;  // Words.
    std::size_t letters = 0;
  };
  std::vector<Mention> mentions(const CardTable& table) const;
  bool names_a_relative(const Mention& mention) const;
  bool fits_size(const Mention& mention) const;
  bool has(std::string_view word) const { return lists(words_, word); }
  std::string_view word(std::size_t at) const { return at < words_.size() ? std::string_view(words_[at]) : ""; }

  std::vector<std::string> words_, vendors_;
};

}  // namespace gpubench::cards
