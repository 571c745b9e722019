// Places a graph's tensors in arenas: one on the device, one for host storage and one on a peer.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/graph.hpp"

namespace gpubench::graph {

inline constexpr std::int64_t kTensorAlignment = 256;

constexpr std::int64_t aligned_size(std::int64_t bytes) {
  return (bytes + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
}

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  // By tensor index, into that tensor's arena.
  std::int64_t device_bytes = 0;
  std::int64_t host_bytes = 0;
  std::int64_t peer_bytes = 0;

  std::int64_t& bytes_of(Storage storage) {
    return storage == Storage::host ? host_bytes : storage == Storage::peer ? peer_bytes : device_bytes;
  }
};

// Temporaries that are never live together share memory. A temporary belongs to one routine.
// With `block_bytes`, which no tensor exceeds, none lies across a multiple of that, so an arena can be cut there.
MemoryPlan plan_memory(const Graph& graph, std::int64_t block_bytes = 0);

// Throws Unsupported, with both figures, if `needed` is more than `available`.
void require_memory(std::int64_t needed, std::int64_t available);

}  // namespace gpubench::graph
