// One or several cards in one machine: "p40", "2xp40", "2x Tesla P40 24GB", "p40+rtx-3090".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cards/names.hpp"

namespace gpubench::cards {

struct Rig {
  struct Board {
    const Card* card = nullptr;
    double memory_gib = 0;  // Of a computer that is sold in several sizes, if one was chosen.

    bool operator==(const Board&) const = default;
    double usable_bytes() const;  // Of each of its GPUs, for a model.
  };
  std::vector<Board> boards;

  std::string name() const;        // "2x tesla-p40 + rtx-3090", which `rig_named` reads back.
  std::string short_name() const;  // "2x p40 + rtx-3090", likewise.
  double memory_bytes() const;     // Nominal.
  // Rated, of the cards alone. Nothing if one of them has no figure.
  std::optional<double> watts() const;
  bool has_same_boards(const Rig& other) const;
};

// "p40" for tesla-p40.
std::string short_id(const Card& card);

// What it cannot read is left with `names`, and the rig is then empty.
Rig rig_named(CardLookup& names, std::string_view text);

// "180", "$1,200.50" or "1.200,50 EUR". Nothing for anything else, or for zero.
struct Amount {
  double value = 0;
  std::string currency;
};
std::optional<Amount> parse_amount(std::string_view text);

// The two sides of --price NAME=AMOUNT. Throws BadInput.
std::pair<std::string, Amount> parse_price(std::string_view assignment);

}  // namespace gpubench::cards
