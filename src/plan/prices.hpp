// The user's own prices. gpubench has none.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cards/rig.hpp"

namespace gpubench::plan {

struct Price {
  std::string name;  // As it was typed.
  cards::Rig rig;    // One card, or several that are sold together.
  cards::Amount amount;
};

// From CSV files, of which a card's lowest price counts, and then from NAME=AMOUNT, which replaces that. Unknown names
// are left with `names`; anything else that is wrong is BadInput.
std::vector<Price> read_prices(cards::CardLookup& names, const std::vector<std::string>& paths,
                               const std::vector<std::string>& assignments);

// "v100=250" also prices a V100 32GB that one of `rigs` has, unless another has the V100 that the name usually means.
void price_variants(std::vector<Price>& prices, const cards::CardTable& table, std::span<const cards::Rig> rigs);

std::optional<double> price_of(const cards::Rig& rig, std::span<const Price> prices);

}  // namespace gpubench::plan
