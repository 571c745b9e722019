#include "cards/recognition.hpp"

#include <string>

#include "cards/card_table.hpp"
#include "cards/names.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

// They hold marks of trade, and the chip's name as Mesa adds it.
std::string without_parentheses(std::string_view name) {
  std::string rest;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '(') ++depth;
    if (depth == 0) rest += letter;
    if (letter == ')' && depth > 0) --depth;
  }
  return std::string(io::trimmed(rest));
}

// "a770" for both "Intel(R) Arc(tm) A770 Graphics (DG2)" and "Arc A770 16GB".
std::string bare_model(std::string_view name) {
  std::vector<std::string> words = name_words(without_parentheses(name));
  std::erase_if(words, [](std::string_view word) {
    const bool is_size = word.ends_with("gb") && io::parse_number(word.substr(0, word.size() - 2));
    return is_size || word == "graphics" || word == "series";
  });
  return without_brands(io::joined(words, ""));
}

std::vector<const Card*> cards_named_like(const DeviceInfo& device) {
  if (device.vendor == "NVIDIA") return cards_with_driver_name(without_parentheses(device.name));
  const std::string model = bare_model(device.name);
  std::vector<const Card*> rows;
  for (const Card& card : builtin_cards().cards) {
    if (card.vendor != device.vendor || model.empty()) continue;
    // A computer's row is named for its processor, and has its GPU among its spellings.
    if (bare_model(card.name) == model || (card.shares_memory() && lists(card.spellings, model))) rows.push_back(&card);
  }
  return rows;
}

bool has_hardware_of(const DeviceInfo& device, const Card& card) {
  if (device.sm_count > 0 && card.sm_count > 0 && device.sm_count != card.sm_count) return false;
  if (card.shares_memory()) return device.integrated;
  // ECC, the driver and the host's window take up to an eighth of the nominal memory.
  const double share =
      static_cast<double>(device.memory_bytes + device.hidden_memory_bytes) / (card.memory_gib * (1 << 30));
  return share > 0.85 && share < 1.05;
}

// With Infinity Cache, and Apple's system cache, which both grow with the width of the bus. 0 if not known.
int most_cache_mib(const Card& card) {
  const std::string& family = card.architecture;
  if (const int capability = card.compute_capability; capability > 0) {
    if (capability == 80 || capability == 90) return 60;
    return capability < 89 ? 6 : capability == 89 ? 96 : 128;
  }
  if (card.vendor == "Apple") return card.bus_width_bits / 8;
  if (family.starts_with("GCN") || family == "RDNA 1") return 4;
  if (family == "Alchemist" || family == "Battlemage") return 24;
  if (!family.starts_with("RDNA") || card.bus_width_bits == 0) return 0;
  return card.bus_width_bits / (family == "RDNA 2" ? 2 : 4) + 8;
}

}  // namespace

std::vector<const Card*> claimed_cards(const DeviceInfo& device, std::string_view pci_device_id) {
  std::vector<const Card*> rows = cards_named_like(device);
  if (rows.empty()) rows = cards_with_pci_id(pci_device_id, device.vendor);
  return rows;
}

const Card* recognise_card(const DeviceInfo& device, std::string_view pci_device_id) {
  std::vector<const Card*> rows = claimed_cards(device, pci_device_id);
  std::erase_if(rows, [&](const Card* card) { return !has_hardware_of(device, *card); });
  return rows.empty() ? nullptr : *std::ranges::max_element(rows, {}, &Card::commonest);
}

std::int64_t presumed_cache_bytes(const DeviceInfo& device, const Card* card) {
  constexpr int kLargestMib = 136, kLargestIntegratedMib = 32;
  const int known = card != nullptr ? most_cache_mib(*card) : 0;
  return std::int64_t{known > 0 ? known : device.integrated ? kLargestIntegratedMib : kLargestMib} << 20;
}

}  // namespace gpubench::cards
