#include "tests/vulkan/test_loader.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <mutex>
#include <string_view>

#include "backend/vulkan/api.hpp"
#include "system/native_platform.hpp"

namespace gpubench::testing {
namespace {

PFN_vkGetInstanceProcAddr real_lookup = nullptr;
VkInstance last_instance = nullptr;
std::map<VkInstance, VkDebugUtilsMessengerEXT> messengers;

// The loader's own entry, which finds the driver from its first argument.
#define REAL(name) reinterpret_cast<PFN_##name>(real_lookup(messengers.empty() ? nullptr : last_instance, #name))

VkBool32 report(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*type*/,
                const VkDebugUtilsMessengerCallbackDataEXT* message, void* /*user*/) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  test_loader().error_ids.emplace_back(message->pMessageIdName != nullptr ? message->pMessageIdName : "");
  if (!test_loader().expects_errors) ADD_FAILURE() << message->pMessage;
  return VK_FALSE;
}

VkResult create_instance(const VkInstanceCreateInfo* wanted, const VkAllocationCallbacks* allocator, VkInstance* made) {
  const TestLoader::Validation validation = test_loader().validation;
  const char *layer = "VK_LAYER_KHRONOS_validation", *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  setenv("VK_LAYER_VALIDATE_SYNC", "1", 1);
  setenv("VK_LAYER_GPUAV_ENABLE", validation == TestLoader::Validation::shaders ? "1" : "0", 1);
  setenv("VK_LAYER_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_IGNORE", 1);
  VkInstanceCreateInfo info = *wanted;
  info.enabledLayerCount = validation == TestLoader::Validation::off ? 0 : 1;
  info.ppEnabledLayerNames = &layer;
  info.enabledExtensionCount = 1;
  info.ppEnabledExtensionNames = &extension;
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(real_lookup(nullptr, "vkCreateInstance"));
  const VkResult result = create(&info, allocator, made);
  if (result != VK_SUCCESS) return result;
  VkDebugUtilsMessengerEXT& messenger = messengers[last_instance = *made];
  const VkDebugUtilsMessengerCreateInfoEXT errors{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                  .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                  .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                  .pfnUserCallback = report};
  return REAL(vkCreateDebugUtilsMessengerEXT)(*made, &errors, nullptr, &messenger);
}

void destroy_instance(VkInstance instance, const VkAllocationCallbacks* allocator) {
  last_instance = instance;
  REAL(vkDestroyDebugUtilsMessengerEXT)(instance, messengers.at(instance), nullptr);
  REAL(vkDestroyInstance)(instance, allocator);
  messengers.erase(instance);
  if (!messengers.empty()) last_instance = messengers.begin()->first;
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {
  REAL(vkGetPhysicalDeviceFeatures2)(device, all);
  const auto hide = [](const char* name, VkBool32& feature) {
    if (test_loader().hidden.contains(name)) feature = VK_FALSE;
  };
  hide("fp64", all->features.shaderFloat64);
  for (auto* link = static_cast<VkBaseOutStructure*>(all->pNext); link != nullptr; link = link->pNext) {
    void* features = link;
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
      hide("fp16", static_cast<VkPhysicalDeviceVulkan12Features*>(features)->shaderFloat16);
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES)
      hide("dot_product",
           static_cast<VkPhysicalDeviceShaderIntegerDotProductFeatures*>(features)->shaderIntegerDotProduct);
    if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR)
      hide("matrices", static_cast<VkPhysicalDeviceCooperativeMatrixFeaturesKHR*>(features)->cooperativeMatrix);
  }
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  properties->limits.timestampPeriod *= test_loader().clock_factor;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* wanted,
                       const VkAllocationCallbacks* allocator, VkDevice* made) {
  VkDeviceCreateInfo info = *wanted;
  std::vector<const char*> extensions(info.ppEnabledExtensionNames,
                                      info.ppEnabledExtensionNames + info.enabledExtensionCount);
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr, VK_TRUE};
  if (test_loader().keeps_statistics) {
    extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
    vulkan::chain(info, statistics);
  }
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  return REAL(vkCreateDevice)(physical, &info, allocator, made);
}

VkResult create_pipeline(VkDevice device, VkPipelineCache cache, std::uint32_t /*count*/,
                         const VkComputePipelineCreateInfo* wanted, const VkAllocationCallbacks* allocator,
                         VkPipeline* made) {
  VkComputePipelineCreateInfo info = *wanted;
  if (test_loader().keeps_statistics) info.flags |= VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  const VkResult result = REAL(vkCreateComputePipelines)(device, cache, 1, &info, allocator, made);
  if (result != VK_SUCCESS || !test_loader().keeps_statistics) return result;
  const VkPipelineExecutableInfoKHR which{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, *made, 0};
  const auto list = [&](std::uint32_t* count, VkPipelineExecutableStatisticKHR* items) {
    REAL(vkGetPipelineExecutableStatisticsKHR)(device, &which, count, items);
  };
  test_loader().statistics.clear();
  for (const auto& each :
       vulkan::enumerate(list, VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR})) {
    test_loader().statistics[each.name] = each.value.u64;
  }
  return result;
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  ++test_loader().submissions;
  if (test_loader().before_submission) test_loader().before_submission();
  return test_loader().device_lost ? VK_ERROR_DEVICE_LOST : REAL(vkQueueSubmit)(queue, count, submissions, fence);
}

VkResult begin_buffer(VkCommandBuffer buffer, const VkCommandBufferBeginInfo* info) {
  ++test_loader().buffers_begun;
  return REAL(vkBeginCommandBuffer)(buffer, info);
}

void record_dispatch(VkCommandBuffer buffer, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  if (x > 0) test_loader().commands += 'D';
  REAL(vkCmdDispatch)(buffer, x, y, z);
}

void record_barrier(VkCommandBuffer buffer, VkPipelineStageFlags from, VkPipelineStageFlags to, VkDependencyFlags flags,
                    std::uint32_t count, const VkMemoryBarrier* barriers, std::uint32_t buffer_count,
                    const VkBufferMemoryBarrier* buffers, std::uint32_t image_count,
                    const VkImageMemoryBarrier* images) {
  if (test_loader().drops_barriers) return;
  test_loader().commands += '|';
  REAL(vkCmdPipelineBarrier)(buffer, from, to, flags, count, barriers, buffer_count, buffers, image_count, images);
}

PFN_vkVoidFunction replacement_for(std::string_view name);

PFN_vkVoidFunction look_up_for_device(VkDevice device, const char* name) {
  const PFN_vkVoidFunction own = replacement_for(name);
  return own != nullptr ? own : REAL(vkGetDeviceProcAddr)(device, name);
}

PFN_vkVoidFunction look_up_for_instance(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction own = replacement_for(name);
  return own != nullptr ? own : real_lookup(instance, name);
}

PFN_vkVoidFunction replacement_for(std::string_view name) {
#define REPLACE(call, function) \
  if (name == #call) return reinterpret_cast<PFN_vkVoidFunction>(PFN_##call{function})
  REPLACE(vkGetDeviceProcAddr, look_up_for_device);
  REPLACE(vkCreateInstance, create_instance);
  REPLACE(vkDestroyInstance, destroy_instance);
  REPLACE(vkGetPhysicalDeviceFeatures2, get_features);
  REPLACE(vkGetPhysicalDeviceProperties, get_properties);
  REPLACE(vkCreateDevice, create_device);
  REPLACE(vkCreateComputePipelines, create_pipeline);
  REPLACE(vkQueueSubmit, submit);
  REPLACE(vkBeginCommandBuffer, begin_buffer);
  REPLACE(vkCmdDispatch, record_dispatch);
  REPLACE(vkCmdPipelineBarrier, record_barrier);
#undef REPLACE
  return nullptr;
}
#undef REAL

}  // namespace

TestLoader& test_loader() {
  static TestLoader loader;
  return loader;
}

Platform vulkan_test_platform() {
  Platform platform = system::native_platform();
  platform.open_library = [open = platform.open_library](const std::string& name) -> std::optional<SharedLibrary> {
    std::optional<SharedLibrary> real = open(name);
    if (!real || name != "libvulkan.so.1") return real;
    real_lookup = reinterpret_cast<PFN_vkGetInstanceProcAddr>(real->symbol("vkGetInstanceProcAddr"));
    return SharedLibrary{real->path, [](const char*) { return reinterpret_cast<void*>(look_up_for_instance); }};
  };
  return platform;
}

}  // namespace gpubench::testing
