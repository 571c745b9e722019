// An NVIDIA card's sensors and links, whichever API drives it.
#pragma once

#include <memory>
#include <string>

#include "gpubench/driver.hpp"

namespace gpubench::nvidia {

// Null without NVML, or if it has no card at that address.
std::shared_ptr<Sensors> open_sensors(const Platform& platform, const std::string& pci_address);

// Adds NVLinks, and prefers NVML's view of PCIe to that of sysfs. Other vendors' cards are left alone.
void add_topology(const Platform& platform, Topology& topology);

}  // namespace gpubench::nvidia
