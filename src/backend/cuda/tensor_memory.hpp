// The memory of a program's tensors, on the device, pinned on the host, and on a peer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/cuda/peer.hpp"
#include "backend/cuda/runtime.hpp"
#include "backend/cuda/streams.hpp"
#include "gpubench/graph.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cuda {

// What the tensors occupy if each has an allocation of its own. There are no offsets.
graph::MemoryPlan plan_separate_tensors(const Graph& graph);

class TensorMemory {
 public:
  // Throws Unsupported if an allocation is refused.
  TensorMemory(const Graph& graph, const graph::MemoryPlan& plan, Streams& streams);

  std::byte* address(TensorId tensor) const { return tensor ? addresses_.at(tensor.index) : nullptr; }

  // In order with the work on both streams.
  void write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes);
  void read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes);
  void poison(TensorId tensor);

 private:
  std::byte* allocate(Storage storage, std::int64_t bytes);
  std::byte* address_within(TensorId tensor, std::int64_t offset, std::size_t bytes) const;
  void transfer(TensorId tensor, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
  void on_peer(const std::function<void(cudaStream_t)>& queue_work);

  const Graph& graph_;
  Streams& streams_;
  std::optional<Peer> peer_;
  std::vector<DeviceMemory> on_device_;
  std::vector<PinnedMemory> on_host_;
  std::vector<std::byte*> addresses_;
};

}  // namespace gpubench::cuda
