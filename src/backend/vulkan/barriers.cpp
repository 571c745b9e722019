#include "backend/vulkan/barriers.hpp"

#include <algorithm>

#include "graph/describe.hpp"

namespace gpubench::vulkan {
namespace {

struct Access {
  Extent extent;
  bool writes = false;

  bool conflicts_with(const Access& other) const {
    const Extent &a = extent, &b = other.extent;
    return (writes || other.writes) && a.block == b.block && a.offset < b.offset + b.bytes &&
           b.offset < a.offset + a.bytes;
  }
};

std::vector<Access> accesses_of(const Op& op, const std::vector<Extent>& extents, bool uses_workspace) {
  const graph::Operands used = graph::operands(op);
  std::vector<Access> accesses;
  for (const TensorId id : used.reads) accesses.push_back({extents.at(id.index), false});
  for (const TensorId id : used.writes) accesses.push_back({extents.at(id.index), true});
  for (const TensorId id : used.updates) accesses.push_back({extents.at(id.index), true});
  if (uses_workspace) accesses.push_back({{.block = SIZE_MAX, .bytes = 1}, true});
  return accesses;
}

}  // namespace

std::vector<bool> barriers_of(const Routine& routine, const std::vector<Extent>& extents,
                              const std::vector<bool>& uses_workspace) {
  std::vector<bool> barriers;
  std::vector<Access> unfinished;
  for (std::size_t index = 0; index < routine.ops.size(); ++index) {
    const std::vector<Access> own = accesses_of(routine.ops[index], extents, uses_workspace.at(index));
    barriers.push_back(index == 0 || std::ranges::any_of(own, [&](const Access& access) {
                         return std::ranges::any_of(
                             unfinished, [&](const Access& earlier) { return access.conflicts_with(earlier); });
                       }));
    if (barriers.back()) unfinished.clear();
    unfinished.insert(unfinished.end(), own.begin(), own.end());
  }
  return barriers;
}

}  // namespace gpubench::vulkan
