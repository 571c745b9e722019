// A device's buffers, from the Vulkan Memory Allocator.
#pragma once

#include <vk_mem_alloc.h>

#include <memory>

#include "backend/vulkan/device.hpp"

namespace gpubench::vulkan {

struct Buffer {
  VkBuffer handle = nullptr;
  Address address = 0;
  std::byte* mapped = nullptr;  // Only in the host's memory.
  std::shared_ptr<void> owner;
};

enum class Place : std::uint8_t { device, host };

// It must outlive its buffers.
class Allocator {
 public:
  Allocator(const Instance& instance, const Device& device);

  // With no bytes it is empty. Throws Unsupported if there is no room.
  Buffer allocate(std::int64_t bytes, Place place) const;
  std::int64_t largest_buffer_bytes() const;
  std::int64_t free_bytes() const;  // As the driver budgets them.

 private:
  const Device& device_;
  const PhysicalDevice& physical_;
  std::shared_ptr<VmaAllocator_T> allocator_;
};

}  // namespace gpubench::vulkan
