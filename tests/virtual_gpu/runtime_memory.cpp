// The CUDA runtime: allocations and copies.
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>
#include <iterator>
#include <utility>

#include "tests/virtual_gpu/runtime_call.hpp"

using namespace gpubench::virtual_gpu;

namespace {

constexpr double kMemoryBytesPerSecond = 20e9;
constexpr double kLaneBytesPerSecond = 0.8e9;

std::int64_t free_bytes(const Device& device) { return device.card.memory_bytes() - device.memory.used_bytes(); }

bool is_pinned(const void* start, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(start);
  const auto after = machine().pinned.upper_bound(first);
  if (after == machine().pinned.begin()) return false;
  const auto& [base, size] = *std::prev(after);
  return static_cast<std::size_t>(first - base) + bytes <= size;
}

bool is_where_stated(const Device& device, const void* start, std::size_t bytes, bool on_device) {
  return on_device ? device.memory.holds(start, bytes) : start != nullptr && !device.memory.holds(start, 1);
}

// Pageable memory is read before the call returns, and pinned memory only when the copy runs.
std::function<void()> copy_later(Memory& memory, void* to, const void* from, std::size_t bytes, bool from_host) {
  std::shared_ptr<std::vector<std::byte>> staged;
  if (from_host && !is_pinned(from, bytes)) {
    const auto* first = static_cast<const std::byte*>(from);
    staged = std::make_shared<std::vector<std::byte>>(first, first + bytes);
  }
  return [&memory, to, from, bytes, staged] {
    memory.open(to, bytes);
    memory.open(from, bytes);
    std::memcpy(to, staged ? staged->data() : from, bytes);
  };
}

}  // namespace

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return device_call([&](Device& device) {
    *free = device.card.has(Fault::integrated) ? 1 << 20 : free_bytes(device);
    *total = device.card.memory_bytes();
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** start, size_t bytes) {
  return uncapturable_call([&](Device& device) {
    const Card& card = device.card;
    const std::optional<std::int64_t> failing_mib = card.number(Fault::out_of_memory);
    const bool overdraws = std::cmp_greater(bytes, free_bytes(device));
    if (overdraws && (profile().has(Fault::wsl) || card.has(Fault::integrated)))
      return refuse(cudaErrorLaunchFailure, "more than is free was asked for, which spills on WSL or freezes the host");
    if (overdraws || (failing_mib && std::cmp_greater_equal(bytes >> 20, *failing_mib))) {
      return cudaErrorMemoryAllocation;
    }
    *start = bytes > 0 ? device.memory.allocate(bytes, card.has(Fault::aliased_memory) && bytes >= 1 << 20) : nullptr;
    return *start != nullptr || bytes == 0 ? cudaSuccess : cudaErrorMemoryAllocation;
  });
}

cudaError_t cudaFree(void* start) {
  return uncapturable_call([&](Device& device) {
    if (start == nullptr) return cudaSuccess;
    const cudaError_t error = machine().wait_for(device);
    return device.memory.release(start) ? error : refuse(cudaErrorInvalidValue, "cudaFree: not an allocation");
  });
}

cudaError_t cudaMallocHost(void** start, size_t bytes) {
  return uncapturable_call([&](Device&) {
    if (profile().has(Fault::wsl) && bytes >= 16 << 20) return cudaErrorMemoryAllocation;
    if (posix_memalign(start, 256, bytes) != 0) return cudaErrorMemoryAllocation;
    fill_with_garbage(*start, bytes);
    machine().pinned[static_cast<std::byte*>(*start)] = bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* start) {
  return uncapturable_call([&](Device& device) {
    if (start == nullptr) return cudaSuccess;
    const cudaError_t error = machine().wait_for(device);
    if (machine().pinned.erase(static_cast<std::byte*>(start)) == 0) {
      return refuse(cudaErrorInvalidValue, "cudaFreeHost: not an allocation");
    }
    std::free(start);
    return error;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (bytes == 0) return cudaSuccess;
    Device& device = *stream.device;
    const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    if (!is_where_stated(device, from, bytes, from_device) || !is_where_stated(device, to, bytes, to_device)) {
      return refuse(cudaErrorInvalidValue, "a copy leaves its allocation, or its direction is wrong");
    }
    if (stream.capture && !((from_device || is_pinned(from, bytes)) && (to_device || is_pinned(to, bytes)))) {
      stream.capture->invalid = true;
      return refuse(cudaErrorStreamCaptureUnsupported, "a graph cannot copy pageable memory");
    }
    const double rate =
        from_device && to_device ? kMemoryBytesPerSecond / 2 : kLaneBytesPerSecond * device.card.link_width();
    stream.enqueue({copy_later(device.memory, to, from, bytes, !from_device), kLaunchSeconds + bytes / rate});
    return cudaSuccess;
  });
}

cudaError_t cudaMemsetAsync(void* start, int value, size_t bytes, cudaStream_t handle) {
  return stream_call(handle, [&](Stream& stream) {
    if (bytes == 0) return cudaSuccess;
    Memory& memory = stream.device->memory;
    if (!memory.holds(start, bytes)) return refuse(cudaErrorInvalidValue, "cudaMemsetAsync leaves its allocation");
    const auto set = [&memory, start, value, bytes] {
      memory.open(start, bytes);
      std::memset(start, value, bytes);
    };
    stream.enqueue({set, kLaunchSeconds + bytes / kMemoryBytesPerSecond});
    return cudaSuccess;
  });
}
