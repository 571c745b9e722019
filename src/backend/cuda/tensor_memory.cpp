#include "backend/cuda/tensor_memory.hpp"

#include <cstring>
#include <stdexcept>

namespace gpubench::cuda {
namespace {

constexpr int kAllBits = 0xFF;

}  // namespace

MemoryPlan plan_separate_tensors(const Graph& graph) {
  MemoryPlan plan;
  for (const Tensor& tensor : graph.tensors) {
    (tensor.storage == Storage::host ? plan.host_bytes : plan.device_bytes) += aligned_size(tensor.bytes());
  }
  return plan;
}

TensorMemory::TensorMemory(const Graph& graph, const MemoryPlan& plan, Streams& streams)
    : graph_(graph), streams_(streams) {
  if (plan.offsets.empty()) {
    for (const Tensor& tensor : graph.tensors) {
      addresses_.push_back(allocate(tensor.storage == Storage::host, tensor.bytes()));
    }
    return;
  }
  std::byte* device_arena = allocate(false, plan.device_bytes);
  std::byte* host_arena = allocate(true, plan.host_bytes);
  for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
    addresses_.push_back((graph.tensors[i].storage == Storage::host ? host_arena : device_arena) + plan.offsets[i]);
  }
}

std::byte* TensorMemory::allocate(bool on_host, std::int64_t bytes) {
  return on_host ? on_host_.emplace_back(allocate_pinned(bytes)).get()
                 : on_device_.emplace_back(allocate_on_device(bytes)).get();
}

std::byte* TensorMemory::address_within(TensorId tensor, std::int64_t offset, std::size_t bytes) const {
  if (offset < 0 || offset + static_cast<std::int64_t>(bytes) > graph_[tensor].bytes()) {
    throw std::out_of_range("an access runs past the end of " + graph_[tensor].name);
  }
  return address(tensor) + offset;
}

void TensorMemory::transfer(TensorId tensor, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) return;
  if (graph_[tensor].storage == Storage::host) {
    streams_.synchronize();
    std::memcpy(to, from, bytes);
    return;
  }
  streams_.join();
  check(cudaMemcpyAsync(to, from, bytes, kind, streams_.main()), "cudaMemcpyAsync");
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
  streams_.join();
  check(cudaMemsetAsync(address(tensor), kAllBits, graph_[tensor].bytes(), streams_.main()), "cudaMemsetAsync");
}

}  // namespace gpubench::cuda
