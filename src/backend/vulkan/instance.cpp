#include "backend/vulkan/instance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "gpubench/errors.hpp"

namespace gpubench::vulkan {
namespace {

std::optional<DType> dtype_of(VkComponentTypeKHR type) {
  switch (type) {
    case VK_COMPONENT_TYPE_FLOAT16_KHR: return DType::f16;
    case VK_COMPONENT_TYPE_FLOAT32_KHR: return DType::f32;
    case VK_COMPONENT_TYPE_SINT8_KHR: return DType::i8;
    case VK_COMPONENT_TYPE_SINT32_KHR: return DType::i32;
    default: return std::nullopt;
  }
}

std::vector<MatrixShape> matrix_shapes(const InstanceApi& api, VkPhysicalDevice device) {
  const auto list = [&](std::uint32_t* count, VkCooperativeMatrixPropertiesKHR* items) {
    api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, count, items);
  };
  std::vector<MatrixShape> shapes;
  const VkCooperativeMatrixPropertiesKHR blank{.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
                                               .scope = VK_SCOPE_SUBGROUP_KHR};
  for (const auto& each : enumerate(list, blank)) {
    const std::optional<DType> input = dtype_of(each.AType), sum = dtype_of(each.CType);
    if (!input || !sum || each.BType != each.AType || each.ResultType != each.CType) continue;
    if (each.scope != VK_SCOPE_SUBGROUP_KHR || each.saturatingAccumulation != VK_FALSE) continue;
    // The shaders' tiles must hold a whole number of them.
    if (16 % each.MSize != 0 || 16 % each.NSize != 0 || 32 % each.KSize != 0 || each.KSize % 8 != 0) continue;
    shapes.push_back(
        {*input, *sum, static_cast<int>(each.MSize), static_cast<int>(each.NSize), static_cast<int>(each.KSize)});
  }
  std::ranges::stable_sort(shapes, std::greater(),
                           [](const MatrixShape& shape) { return shape.m * shape.n * shape.k; });
  return shapes;
}

void read_properties(const InstanceApi& api, PhysicalDevice& device) {
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDevicePCIBusInfoPropertiesEXT bus{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderIntegerDotProductProperties dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  device.properties11.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES;
  device.properties12.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES;
  chain(all, device.properties11);
  chain(all, device.properties12);
  const bool on_the_bus = device.extensions.contains(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME);
  if (on_the_bus) chain(all, bus);
  if (device.extensions.contains(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(all, amd);
  if (device.extensions.contains(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(all, nvidia);
  if (device.extensions.contains(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(all, dot);
  api.vkGetPhysicalDeviceProperties2(device.handle, &all);
  device.features.fast_dot_product = dot.integerDotProduct4x8BitPackedSignedAccelerated != 0;
  device.properties11.pNext = device.properties12.pNext = nullptr;
  if (on_the_bus) {
    device.pci_address =
        fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus.pciDomain, bus.pciBus, bus.pciDevice, bus.pciFunction);
  }
  device.compute_units = static_cast<int>(std::max(amd.activeComputeUnitCount, nvidia.shaderSMCount));
}

void read_features(const InstanceApi& api, PhysicalDevice& device) {
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  chain(all, v11);
  chain(all, v12);
  if (device.extensions.contains(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) chain(all, dot);
  if (device.extensions.contains(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) chain(all, matrix);
  if (device.extensions.contains(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) chain(all, subgroups);
  api.vkGetPhysicalDeviceFeatures2(device.handle, &all);

  const auto need = [&](bool has, const char* name) {
    if (!has) device.lacks.emplace_back(name);
  };
  need(v12.bufferDeviceAddress, "bufferDeviceAddress");
  need(all.features.shaderInt64, "shaderInt64");
  need(v11.storageBuffer16BitAccess, "storageBuffer16BitAccess");
  need(v12.storageBuffer8BitAccess, "storageBuffer8BitAccess");
  need((device.properties11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0,
       "subgroup arithmetic");
  need(device.properties11.subgroupSize >= 4, "subgroups of 4");
  need(device.most_threads() >= 256, "workgroups of 256");
  need(device.properties.limits.maxComputeSharedMemorySize >= 32 << 10, "32 KiB of shared memory");

  device.features.fp16 = v12.shaderFloat16 != 0;
  device.features.fp64 = all.features.shaderFloat64 != 0;
  device.features.dot_product = dot.shaderIntegerDotProduct != 0;
  if (matrix.cooperativeMatrix && subgroups.computeFullSubgroups && v12.vulkanMemoryModel &&
      v12.vulkanMemoryModelDeviceScope && v12.shaderFloat16 && v12.shaderInt8) {
    device.features.matrices = matrix_shapes(api, device.handle);
  }
}

// One without graphics is preferred: its watchdog is the more patient, and no desktop waits behind it.
void choose_queue_family(const InstanceApi& api, PhysicalDevice& device) {
  const auto families = enumerate<VkQueueFamilyProperties>([&](std::uint32_t* count, VkQueueFamilyProperties* items) {
    api.vkGetPhysicalDeviceQueueFamilyProperties(device.handle, count, items);
  });
  for (std::uint32_t index = 0; index < families.size(); ++index) {
    const VkQueueFamilyProperties& family = families[index];
    if ((family.queueFlags & VK_QUEUE_COMPUTE_BIT) == 0 || family.timestampValidBits == 0) continue;
    if (device.timestamp_bits != 0 && (family.queueFlags & VK_QUEUE_GRAPHICS_BIT) != 0) continue;
    device.queue_family = index;
    device.timestamp_bits = family.timestampValidBits;
  }
  if (device.timestamp_bits == 0) device.lacks.emplace_back("a compute queue with timestamps");
}

PhysicalDevice examine(const InstanceApi& api, VkPhysicalDevice handle) {
  PhysicalDevice device{.handle = handle};
  api.vkGetPhysicalDeviceProperties(handle, &device.properties);
  api.vkGetPhysicalDeviceMemoryProperties(handle, &device.memory);
  for (const auto& extension : enumerate<VkExtensionProperties>([&](std::uint32_t*count, VkExtensionProperties*items) {
         api.vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items);
       })) {
    device.extensions.emplace(extension.extensionName);
  }
  if (device.properties.apiVersion < VK_API_VERSION_1_2) {
    device.lacks.emplace_back("Vulkan 1.2");
    return device;
  }
  read_properties(api, device);
  read_features(api, device);
  choose_queue_family(api, device);
  return device;
}

}  // namespace

std::optional<MatrixShape> Features::matrix(DType input, DType sum) const {
  const auto found = std::ranges::find_if(
      matrices, [&](const MatrixShape& shape) { return shape.input == input && shape.sum == sum; });
  return found != matrices.end() ? std::optional(*found) : std::nullopt;
}

std::uint32_t PhysicalDevice::largest_local_heap() const {
  const std::span heaps(memory.memoryHeaps, memory.memoryHeapCount);
  const auto local_size = [](const VkMemoryHeap& heap) {
    return (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0 ? heap.size : 0;
  };
  return std::ranges::max_element(heaps, {}, local_size) - heaps.begin();
}

int PhysicalDevice::most_threads() const {
  const VkPhysicalDeviceLimits& limits = properties.limits;
  return static_cast<int>(std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]));
}

Instance::Instance(const Platform& platform) {
  const std::optional<SharedLibrary> loader = platform.open_library("libvulkan.so.1");
  if (!loader) throw UnusableDevice("the Vulkan loader (libvulkan.so.1) is missing; install libvulkan1");
  loader_path_ = loader->path;
  api_.vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(loader->symbol("vkGetInstanceProcAddr"));
  const auto find = [this](const char* name) { return api_.vkGetInstanceProcAddr(handle_, name); };
  if (const auto version = reinterpret_cast<PFN_vkEnumerateInstanceVersion>(find("vkEnumerateInstanceVersion")))
    version(&loader_version_);
  if (loader_version_ < VK_API_VERSION_1_2)
    throw UnusableDevice("the Vulkan loader is older than 1.2; install a newer libvulkan1");

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "gpubench", .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(find("vkCreateInstance"))(&info, nullptr, &handle_);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    throw UnusableDevice("no Vulkan driver is installed; for AMD, Intel and Apple, install mesa-vulkan-drivers");
  if (result != VK_SUCCESS) throw UnusableDevice("Vulkan did not start: " + describe(result));
#define GPUBENCH_VULKAN_LOAD(name) api_.name = reinterpret_cast<PFN_##name>(find(#name));
  GPUBENCH_VULKAN_INSTANCE_CALLS(GPUBENCH_VULKAN_LOAD)
#undef GPUBENCH_VULKAN_LOAD
}

Instance::~Instance() { api_.vkDestroyInstance(handle_, nullptr); }

std::vector<PhysicalDevice> Instance::devices() const {
  std::vector<PhysicalDevice> all;
  // The loader fails this call when no driver finds a card, which leaves the list empty.
  const auto list = [&](std::uint32_t* count, VkPhysicalDevice* items) {
    if (api_.vkEnumeratePhysicalDevices(handle_, count, items) < VK_SUCCESS) *count = 0;
  };
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(list)) all.push_back(examine(api_, handle));
  return all;
}

}  // namespace gpubench::vulkan
