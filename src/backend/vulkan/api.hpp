// The Vulkan calls that gpubench makes. The loader is opened at run time, so the binary starts without it.
#pragma once

#include <vulkan/vulkan_core.h>

#include <string>
#include <string_view>
#include <vector>

namespace gpubench::vulkan {

#define GPUBENCH_VULKAN_INSTANCE_CALLS(CALL)              \
  CALL(vkCreateDevice)                                    \
  CALL(vkDestroyInstance)                                 \
  CALL(vkEnumerateDeviceExtensionProperties)              \
  CALL(vkEnumeratePhysicalDevices)                        \
  CALL(vkGetDeviceProcAddr)                               \
  CALL(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR) \
  CALL(vkGetPhysicalDeviceFeatures2)                      \
  CALL(vkGetPhysicalDeviceMemoryProperties)               \
  CALL(vkGetPhysicalDeviceProperties)                     \
  CALL(vkGetPhysicalDeviceProperties2)                    \
  CALL(vkGetPhysicalDeviceQueueFamilyProperties)

#define GPUBENCH_VULKAN_DEVICE_CALLS(CALL) \
  CALL(vkAllocateCommandBuffers)           \
  CALL(vkBeginCommandBuffer)               \
  CALL(vkCmdBindPipeline)                  \
  CALL(vkCmdCopyBuffer)                    \
  CALL(vkCmdDispatch)                      \
  CALL(vkCmdFillBuffer)                    \
  CALL(vkCmdPipelineBarrier)               \
  CALL(vkCmdPushConstants)                 \
  CALL(vkCmdResetQueryPool)                \
  CALL(vkCmdWriteTimestamp)                \
  CALL(vkCreateCommandPool)                \
  CALL(vkCreateComputePipelines)           \
  CALL(vkCreateFence)                      \
  CALL(vkCreatePipelineLayout)             \
  CALL(vkCreateQueryPool)                  \
  CALL(vkCreateShaderModule)               \
  CALL(vkDestroyCommandPool)               \
  CALL(vkDestroyDevice)                    \
  CALL(vkDestroyFence)                     \
  CALL(vkDestroyPipeline)                  \
  CALL(vkDestroyPipelineLayout)            \
  CALL(vkDestroyQueryPool)                 \
  CALL(vkDestroyShaderModule)              \
  CALL(vkEndCommandBuffer)                 \
  CALL(vkGetBufferDeviceAddress)           \
  CALL(vkGetDeviceQueue)                   \
  CALL(vkGetFenceStatus)                   \
  CALL(vkGetQueryPoolResults)              \
  CALL(vkQueueSubmit)                      \
  CALL(vkQueueWaitIdle)                    \
  CALL(vkResetFences)                      \
  CALL(vkWaitForFences)

#define GPUBENCH_VULKAN_MEMBER(name) PFN_##name name = nullptr;
struct InstanceApi {
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
  GPUBENCH_VULKAN_INSTANCE_CALLS(GPUBENCH_VULKAN_MEMBER)
};
struct DeviceApi {
  GPUBENCH_VULKAN_DEVICE_CALLS(GPUBENCH_VULKAN_MEMBER)
};
#undef GPUBENCH_VULKAN_MEMBER

// "VK_ERROR_DEVICE_LOST"
std::string describe(VkResult result);
// Throws Unsupported when memory has run out, and DeviceFault for any other error.
void check(VkResult result, std::string_view call);

// Vulkan's two calls for a list: `call(count, items)`.
template <class Item>
std::vector<Item> enumerate(const auto& call, const Item& blank = {}) {
  std::uint32_t count = 0;
  call(&count, nullptr);
  std::vector<Item> items(count, blank);
  call(&count, items.data());
  items.resize(count);
  return items;
}

// Puts `link` into the chain of structures that hangs from `head`.
void chain(auto& head, auto& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

}  // namespace gpubench::vulkan
