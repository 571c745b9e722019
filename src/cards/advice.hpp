// What someone who buys a card second-hand must know about it.
#pragma once

#include <string>
#include <vector>

#include "cards/card.hpp"

namespace gpubench::cards {

std::vector<std::string> buyer_advice(const Card& card);
// The part of that which decides a purchase, in a few words each: "no fan".
std::vector<std::string> cautions_of(const Card& card);

// Whether gpubench runs on it: an NVIDIA card that CUDA 12 supports.
bool is_runnable(const Card& card);

// Why gpubench cannot run on a card with this PCI device id whatever the driver, or "".
std::string why_too_old(int pci_device_id);

}  // namespace gpubench::cards
