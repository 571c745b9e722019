// The card table's row for a device whose driver gives little more than its name, as Vulkan's do.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cards/card.hpp"
#include "gpubench/device.hpp"

namespace gpubench::cards {

// The rows of the device's vendor that have its name, or else its PCI device id, such as "66a1".
std::vector<const Card*> claimed_cards(const DeviceInfo& device, std::string_view pci_device_id);

// The one of those that has its memory, and its compute units where they are known. Of several, the commonest.
const Card* recognise_card(const DeviceInfo& device, std::string_view pci_device_id);

// At least the size of the last level of cache, which Vulkan does not report. `card` may be null.
std::int64_t presumed_cache_bytes(const DeviceInfo& device, const Card* card);

}  // namespace gpubench::cards
