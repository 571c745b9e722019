#include "backend/vulkan/allocator.hpp"

#include <algorithm>

#include "graph/memory_plan.hpp"

namespace gpubench::vulkan {

Allocator::Allocator(const Instance& instance, const Device& device) : device_(device), physical_(device.physical()) {
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = instance.api().vkGetInstanceProcAddr,
                                     .vkGetDeviceProcAddr = instance.api().vkGetDeviceProcAddr};
  VmaAllocatorCreateInfo memory{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                .physicalDevice = physical_.handle,
                                .device = device.handle(),
                                .preferredLargeHeapBlockSize = 32 << 20,
                                .pVulkanFunctions = &functions,
                                .instance = instance.handle(),
                                .vulkanApiVersion = VK_API_VERSION_1_2};
  if (physical_.extensions.contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
    memory.flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
  VmaAllocator allocator = nullptr;
  check(vmaCreateAllocator(&memory, &allocator), "vmaCreateAllocator");
  allocator_.reset(allocator, vmaDestroyAllocator);
}

Buffer Allocator::allocate(std::int64_t bytes, Place place) const {
  if (bytes == 0) return {};
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = static_cast<VkDeviceSize>((bytes + 3) / 4 * 4),  // vkCmdFillBuffer takes whole words.
                          .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VmaAllocationCreateInfo wanted{
      .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT,
      .usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
      .requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
  if (place == Place::device) {
    info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    // A full card must refuse, and not quietly take the host's memory or the small window that the host can see.
    wanted = {.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE, .requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    for (std::uint32_t type = 0; type < physical_.memory.memoryTypeCount; ++type) {
      if (physical_.memory.memoryTypes[type].heapIndex == physical_.largest_local_heap())
        wanted.memoryTypeBits |= 1U << type;
    }
  }
  Buffer buffer;
  VmaAllocation allocation = nullptr;
  VmaAllocationInfo placed{};
  check(vmaCreateBufferWithAlignment(allocator_.get(), &info, &wanted, graph::kTensorAlignment, &buffer.handle,
                                     &allocation, &placed),
        "vmaCreateBuffer");
  buffer.owner.reset(allocation, [allocator = allocator_.get(), handle = buffer.handle](VmaAllocation old) {
    vmaDestroyBuffer(allocator, handle, old);
  });
  buffer.mapped = static_cast<std::byte*>(placed.pMappedData);
  const VkBufferDeviceAddressInfo whose{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer.handle};
  if (place == Place::device) buffer.address = device_.api().vkGetBufferDeviceAddress(device_.handle(), &whose);
  return buffer;
}

std::int64_t Allocator::largest_buffer_bytes() const {
  constexpr VkDeviceSize kShadersReach = (VkDeviceSize{1} << 32) - (1 << 20);
  const auto most = static_cast<std::int64_t>(std::min(physical_.properties11.maxMemoryAllocationSize, kShadersReach));
  return most / graph::kTensorAlignment * graph::kTensorAlignment;
}

std::int64_t Allocator::free_bytes() const {
  vmaSetCurrentFrameIndex(allocator_.get(), 0);  // It then asks the driver again.
  std::vector<VmaBudget> heaps(physical_.memory.memoryHeapCount);
  vmaGetHeapBudgets(allocator_.get(), heaps.data());
  const VmaBudget& heap = heaps[physical_.largest_local_heap()];
  return static_cast<std::int64_t>(heap.budget) - static_cast<std::int64_t>(heap.usage);
}

}  // namespace gpubench::vulkan
