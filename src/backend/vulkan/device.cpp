#include "backend/vulkan/device.hpp"

#include <fmt/format.h>

#include <utility>

#include "backend/common/plan.hpp"
#include "backend/vulkan/spirv.hpp"

namespace gpubench::vulkan {
namespace {

VkDevice create_device(const InstanceApi& api, const PhysicalDevice& physical) {
  const Features& has = physical.features;
  const bool matrices = !has.matrices.empty();
  const VkPhysicalDeviceFeatures core{.shaderFloat64 = has.fp64, .shaderInt64 = VK_TRUE};
  VkPhysicalDeviceVulkan11Features v11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                       .storageBuffer16BitAccess = VK_TRUE};
  VkPhysicalDeviceVulkan12Features v12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                       .storageBuffer8BitAccess = VK_TRUE,
                                       .shaderFloat16 = has.fp16,
                                       .shaderInt8 = matrices,
                                       .bufferDeviceAddress = VK_TRUE,
                                       .vulkanMemoryModel = matrices,
                                       .vulkanMemoryModelDeviceScope = matrices};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
      .shaderIntegerDotProduct = VK_TRUE};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, .cooperativeMatrix = VK_TRUE};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, .computeFullSubgroups = VK_TRUE};

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = physical.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue,
                          .pEnabledFeatures = &core};
  std::vector<const char*> extensions;
  const auto enable = [&](const char* extension, auto& features) {
    extensions.push_back(extension);
    chain(info, features);
  };
  chain(info, v11);
  chain(info, v12);
  if (has.dot_product) enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot);
  if (matrices) enable(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, matrix);
  if (matrices) enable(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups);
  if (physical.extensions.contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME))
    extensions.push_back(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  VkDevice device = nullptr;
  check(api.vkCreateDevice(physical.handle, &info, nullptr, &device), "vkCreateDevice");
  return device;
}

}  // namespace

Device::Device(const Instance& instance, PhysicalDevice physical) : physical_(std::move(physical)) {
  VkDevice device = create_device(instance.api(), physical_);
#define GPUBENCH_VULKAN_LOAD(name) \
  api_.name = reinterpret_cast<PFN_##name>(instance.api().vkGetDeviceProcAddr(device, #name));
  GPUBENCH_VULKAN_DEVICE_CALLS(GPUBENCH_VULKAN_LOAD)
#undef GPUBENCH_VULKAN_LOAD
  handle_.reset(device, [destroy = api_.vkDestroyDevice](VkDevice old) { destroy(old, nullptr); });

  const VkPushConstantRange arguments{VK_SHADER_STAGE_COMPUTE_BIT, 0, kMostArgumentBytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &arguments};
  check(api_.vkCreatePipelineLayout(device, &layout, nullptr, &layout_), "vkCreatePipelineLayout");
}

Device::~Device() {
  for (const auto& [kernel, pipeline] : pipelines_) api_.vkDestroyPipeline(handle(), pipeline, nullptr);
  for (const auto& [name, module] : modules_) api_.vkDestroyShaderModule(handle(), module, nullptr);
  api_.vkDestroyPipelineLayout(handle(), layout_, nullptr);
}

VkShaderModule Device::module(const std::string& name) {
  VkShaderModule& made = modules_[name];
  if (made != nullptr) return made;
  const std::span<const std::uint32_t> code = spirv_of(name);
  const VkShaderModuleCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size_bytes(), .pCode = code.data()};
  check(api_.vkCreateShaderModule(handle(), &info, nullptr, &made), "vkCreateShaderModule");
  return made;
}

VkPipeline Device::pipeline(const Kernel& kernel) {
  VkPipeline& made = pipelines_[kernel];
  if (made != nullptr) return made;
  constexpr std::uint32_t kWord = sizeof(std::uint32_t);
  std::vector<VkSpecializationMapEntry> entries;
  for (std::uint32_t id = 0; id < kernel.constants.size(); ++id) entries.push_back({id, id * kWord, kWord});
  const VkSpecializationInfo constants{static_cast<std::uint32_t>(entries.size()), entries.data(),
                                       entries.size() * kWord, kernel.constants.data()};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module(kernel.module),
                                             .pName = "main",
                                             .pSpecializationInfo = &constants},
                                   .layout = layout_};
  if (kernel.full_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  const VkResult result = api_.vkCreateComputePipelines(handle(), nullptr, 1, &info, nullptr, &made);
  if (result == VK_SUCCESS) return made;
  throw common::PlanRefused(fmt::format("the driver could not compile {}: {}", kernel.module, describe(result)));
}

}  // namespace gpubench::vulkan
