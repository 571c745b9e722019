#include "gpubench/driver.hpp"

#include "backend/vulkan/vulkan_backend.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::vulkan {
namespace {

DeviceInfo info_of(const PhysicalDevice& device, int index) {
  const bool software = device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  return {.id = DeviceId{"vulkan", index}.text(),
          .name = device.properties.deviceName,
          .memory_bytes = static_cast<std::int64_t>(device.memory.memoryHeaps[device.largest_local_heap()].size),
          .sm_count = software ? 1 : device.compute_units,
          .pci_address = device.pci_address,
          .integrated = device.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
          .capabilities = {.tensor_cores = device.features.matrix(DType::f16, DType::f32).has_value(),
                           .int8_tensor_cores = device.features.matrix(DType::i8, DType::i32).has_value(),
                           .fp16_is_storage = !device.features.matrix(DType::f16, DType::f32)}};
}

class VulkanDriver final : public Driver {
  std::string_view scheme() const override { return "vulkan"; }

  Survey survey(const Platform& platform) const override {
    Survey found;
    try {
      for (const PhysicalDevice& device : Instance(platform).devices())
        found.devices.push_back({info_of(device, std::ssize(found.devices)), "", true});
    } catch (const UnusableDevice&) {
      return {};
    }
    return found;
  }

  std::unique_ptr<Backend> open(const Platform& platform, const DeviceInfo& device, int /*sharers*/) const override {
    auto instance = std::make_unique<Instance>(platform);
    const PhysicalDevice physical = instance->devices().at(device.index());
    return open_backend(platform, std::move(instance), physical, info_of(physical, device.index()));
  }
};

}  // namespace

const Driver& driver() {
  static const VulkanDriver vulkan;
  return vulkan;
}

}  // namespace gpubench::vulkan
