// How the cards of this host are joined, and what `devices --topology` prints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpubench/driver.hpp"
#include "io/json.hpp"

namespace gpubench::devices {

// From sysfs and the drivers.
Topology read_topology(const Platform& platform, const std::vector<DeviceInfo>& gpus);

// `format` is "table" or "markdown".
std::string format_topology(const Topology& topology, std::string_view format);
io::Json topology_json(const Topology& topology);

}  // namespace gpubench::devices
