// Where a routine needs barriers. The validation layers cannot see a hazard between shaders that use device addresses,
// so this is the only place that decides.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/graph.hpp"

namespace gpubench::vulkan {

// Where a tensor lies.
struct Extent {
  std::size_t block = 0;
  std::int64_t offset = 0, bytes = 0;
};

// For each op, whether it must wait for those before it. The first always does. `extents` is by tensor. All ops share
// one workspace, and `uses_workspace` is by op.
std::vector<bool> barriers_of(const Routine& routine, const std::vector<Extent>& extents,
                              const std::vector<bool>& uses_workspace);

}  // namespace gpubench::vulkan
