// Places a graph's tensors in two arenas, one on the device and one for host storage.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/graph.hpp"

namespace gpubench {

inline constexpr std::int64_t kTensorAlignment = 256;

constexpr std::int64_t aligned_size(std::int64_t bytes) {
  return (bytes + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
}

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  // By tensor index, into that tensor's arena.
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
};

// Temporaries that are never live together share memory. A temporary belongs to one routine.
MemoryPlan plan_memory(const Graph& graph);

// Throws Unsupported, with both figures, if `needed` is more than `available`.
void require_memory(std::int64_t needed, std::int64_t available);

}  // namespace gpubench
