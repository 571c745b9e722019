// What the PCI bus and the kernel's drivers tell of a card, whichever API drives it.
#pragma once

#include <filesystem>
#include <string>

#include "gpubench/driver.hpp"

namespace gpubench::system {

// "AMD", "Intel", "NVIDIA" or "Apple", and "" for any other.
std::string pci_vendor_name(int vendor_id);

// The card's folder in sysfs.
std::filesystem::path pci_folder(const Platform& platform, const std::string& address);
// The folder whose link files describe the slot. Arc and most Radeons sit behind a switch of their own, whose inner
// link never changes, so theirs is the switch's upstream port.
std::filesystem::path pcie_link_folder(const Platform& platform, const std::string& address);

// Adds the AMD and Intel GPUs that are on the bus and not in a survey of Vulkan, each with the cause and the remedy.
void add_unlisted_gpus(const Platform& platform, Survey& survey);

}  // namespace gpubench::system
