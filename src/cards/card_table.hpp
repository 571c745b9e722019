// The card table: configs/cards, parsed when first needed, and the rows that users add.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cards/card.hpp"
#include "cards/model_size.hpp"

namespace gpubench::cards {

struct CardTable {
  std::vector<Card> cards;
  std::vector<Published> published;
  std::map<std::string, Source, std::less<>> sources;
  std::vector<ModelSize> models;  // Of published results, where they are not built in.

  const Card* find(std::string_view id) const;

  // Adds the "devices", "results", "models" and "sources" of a JSON text; a card replaces the one with its id. A bad
  // row is BadInput that names `origin`, the row and the field.
  void add(std::string_view text, std::string_view origin);
};

const CardTable& builtin_cards();
// The built-in table with the rows of these files.
CardTable load_cards(const std::vector<std::string>& paths);

const Architecture* find_architecture(int compute_capability);

// The key in Architecture::variants for a card that the driver calls `name`, or "".
std::string_view rate_variant_for(std::string_view name);

// The rows whose cards the driver calls `name`, whatever the device that claims the name really is.
std::vector<const Card*> cards_with_driver_name(std::string_view name);
// The rows of a vendor's cards with this PCI device id, such as "102d".
std::vector<const Card*> cards_with_pci_id(std::string_view id, std::string_view vendor = "NVIDIA");

}  // namespace gpubench::cards
