// What `devices --topology` prints.
#pragma once

#include <string>
#include <string_view>

#include "io/json.hpp"
#include "system/topology.hpp"

namespace gpubench::system {

// `format` is "table" or "markdown".
std::string format_topology(const Topology& topology, std::string_view format);
io::Json topology_json(const Topology& topology);

}  // namespace gpubench::system
