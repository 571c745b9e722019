#include "backend/cuda/tensor_memory.hpp"

#include <cstring>
#include <stdexcept>

namespace gpubench::cuda {
namespace {

constexpr int kAllBits = 0xFF;

}  // namespace

graph::MemoryPlan plan_separate_tensors(const Graph& graph) {
  graph::MemoryPlan plan;
  for (const Tensor& tensor : graph.tensors) plan.bytes_of(tensor.storage) += graph::aligned_size(tensor.bytes());
  return plan;
}

TensorMemory::TensorMemory(const Graph& graph, const graph::MemoryPlan& plan, Streams& streams)
    : graph_(graph), streams_(streams) {
  if (graph.peer) peer_.emplace(*graph.peer);
  if (plan.offsets.empty()) {
    for (const Tensor& tensor : graph.tensors) addresses_.push_back(allocate(tensor.storage, tensor.bytes()));
    return;
  }
  std::byte* device_arena = allocate(Storage::persistent, plan.device_bytes);
  std::byte* host_arena = allocate(Storage::host, plan.host_bytes);
  std::byte* peer_arena = plan.peer_bytes > 0 ? allocate(Storage::peer, plan.peer_bytes) : nullptr;
  for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
    const Storage storage = graph.tensors[i].storage;
    std::byte* arena = storage == Storage::host ? host_arena : storage == Storage::peer ? peer_arena : device_arena;
    addresses_.push_back(arena + plan.offsets[i]);
  }
}

std::byte* TensorMemory::allocate(Storage storage, std::int64_t bytes) {
  if (storage == Storage::peer) return peer_.value().allocate(bytes);
  return storage == Storage::host ? on_host_.emplace_back(allocate_pinned(bytes)).get()
                                  : on_device_.emplace_back(allocate_on_device(bytes)).get();
}

std::byte* TensorMemory::address_within(TensorId tensor, std::int64_t offset, std::size_t bytes) const {
  if (offset < 0 || offset + static_cast<std::int64_t>(bytes) > graph_[tensor].bytes()) {
    throw std::out_of_range("an access runs past the end of " + graph_[tensor].name);
  }
  return address(tensor) + offset;
}

void TensorMemory::on_peer(const std::function<void(cudaStream_t)>& queue_work) {
  streams_.synchronize();
  peer_.value().run(queue_work);
}

void TensorMemory::transfer(TensorId tensor, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) return;
  if (graph_[tensor].storage == Storage::host) {
    streams_.synchronize();
    std::memcpy(to, from, bytes);
    return;
  }
  const auto copy = [&](cudaStream_t stream) {
    check(cudaMemcpyAsync(to, from, bytes, kind, stream), "cudaMemcpyAsync");
  };
  if (graph_[tensor].storage == Storage::peer) return on_peer(copy);
  streams_.settle();  // A copy of pageable memory waits for the work before it.
  streams_.join();
  copy(streams_.main());
  streams_.synchronize();
}

void TensorMemory::write(TensorId tensor, std::int64_t offset, std::span<const std::byte> bytes) {
  transfer(tensor, address_within(tensor, offset, bytes.size()), bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
}

void TensorMemory::read(TensorId tensor, std::int64_t offset, std::span<std::byte> bytes) {
  transfer(tensor, bytes.data(), address_within(tensor, offset, bytes.size()), bytes.size(), cudaMemcpyDeviceToHost);
}

void TensorMemory::poison(TensorId tensor) {
  if (graph_[tensor].storage == Storage::host) {
    streams_.synchronize();
    std::memset(address(tensor), kAllBits, graph_[tensor].bytes());
    return;
  }
  const auto set = [&](cudaStream_t stream) {
    check(cudaMemsetAsync(address(tensor), kAllBits, graph_[tensor].bytes(), stream), "cudaMemsetAsync");
  };
  if (graph_[tensor].storage == Storage::peer) return on_peer(set);
  streams_.join();
  set(streams_.main());
}

}  // namespace gpubench::cuda
