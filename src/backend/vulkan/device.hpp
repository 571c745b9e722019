// A logical device, with its memory and its pipelines.
#pragma once

#include <vk_mem_alloc.h>

#include <map>
#include <memory>

#include "backend/vulkan/instance.hpp"
#include "backend/vulkan/kernels.hpp"

namespace gpubench::vulkan {

struct Buffer {
  VkBuffer handle = nullptr;
  Address address = 0;
  std::byte* mapped = nullptr;  // Only in the host's memory.
  std::shared_ptr<void> owner;
};

enum class Place : std::uint8_t { device, host };

class Device {
 public:
  // The instance must outlive it, and it must outlive its buffers.
  Device(const Instance& instance, PhysicalDevice physical);
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  VkDevice handle() const { return handle_.get(); }
  const DeviceApi& api() const { return api_; }
  const PhysicalDevice& physical() const { return physical_; }

  // With no bytes it is empty. Throws Unsupported if there is no room.
  Buffer allocate(std::int64_t bytes, Place place) const;
  std::int64_t largest_buffer_bytes() const;
  std::int64_t free_bytes() const;  // As the driver budgets them.

  VkPipelineLayout layout() const { return layout_; }
  // Compiled when first asked for. Throws PlanRefused if the driver cannot.
  VkPipeline pipeline(const Kernel& kernel);

 private:
  VkShaderModule module(const std::string& name);

  PhysicalDevice physical_;
  DeviceApi api_;
  std::shared_ptr<VkDevice_T> handle_;
  std::shared_ptr<VmaAllocator_T> allocator_;
  VkPipelineLayout layout_ = nullptr;
  std::map<std::string, VkShaderModule> modules_;
  std::map<Kernel, VkPipeline> pipelines_;
};

}  // namespace gpubench::vulkan
