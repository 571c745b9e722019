#include "gpubench/driver.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "backend/nvidia/sensors.hpp"
#include "backend/vulkan/card_rules.hpp"
#include "backend/vulkan/survey.hpp"
#include "backend/vulkan/sysfs_sensors.hpp"
#include "backend/vulkan/vulkan_backend.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"
#include "system/pci_cards.hpp"

namespace gpubench::vulkan {
namespace {

// A driver that fails in this process drops its cards, and the others then take their numbers.
std::size_t place_in_loaders_list(const std::vector<PhysicalDevice>& listed, const DeviceInfo& wanted) {
  const std::vector<std::size_t> places = numbering_of(listed);
  if (wanted.index() >= std::ssize(places)) {
    throw UnusableDevice(fmt::format("there is no {}: Vulkan lists {}; `gpubench devices` names them", wanted.id,
                                     io::counted(places.size(), "device")));
  }
  const PhysicalDevice& found = listed[places[wanted.index()]];
  if (!wanted.name.empty() && (wanted.name != found.properties.deviceName || wanted.pci_address != found.pci_address))
    throw UnusableDevice(fmt::format("Vulkan no longer lists the {} as {}", wanted.name, wanted.id));
  return places[wanted.index()];
}

class VulkanDriver final : public Driver {
  std::string_view scheme() const override { return "vulkan"; }

  Survey survey(const Platform& platform) const override {
    try {
      const Instance instance(platform);
      Survey found = survey_devices(platform, instance.devices());
      const std::uint32_t version = instance.loader_version();
      found.libraries.insert(found.libraries.begin(),
                             {.name = "vulkan",
                              .version = fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(version),
                                                     VK_API_VERSION_MINOR(version), VK_API_VERSION_PATCH(version)),
                              .path = instance.loader_path()});
      return found;
    } catch (const UnusableDevice& error) {
      return {.problem = error.what()};
    }
  }

  void scan(const Platform& platform, Survey& survey) const override { system::add_unlisted_gpus(platform, survey); }

  std::unique_ptr<Backend> open(const Platform& platform, const DeviceInfo& device, int /*sharers*/) const override {
    auto instance = std::make_unique<Instance>(platform);
    const std::vector<PhysicalDevice> listed = instance->devices();
    const PhysicalDevice& physical = listed[place_in_loaders_list(listed, device)];
    const Survey::Device surveyed = survey_device(platform, physical, device.index());
    if (!surveyed.problem.empty()) throw UnusableDevice(surveyed.problem);
    return open_backend(platform, std::move(instance), physical, surveyed.info);
  }

  std::shared_ptr<Sensors> sensors(const Platform& platform, const DeviceInfo& device) const override {
    return device.vendor == "NVIDIA" ? nvidia::open_sensors(platform, device.pci_address)
                                     : open_sysfs_sensors(platform, device);
  }

  const rules::Vendor* rules_for(const DeviceInfo& device) const override { return &rules_of(device); }

  // Vulkan has no such variable. This one is llama.cpp's, which counts in the loader's order.
  void set_visible_devices(const Platform& platform, const std::vector<DeviceInfo>& devices,
                           bool /*with_others*/) const override {
    if (devices.empty()) return;
    const std::vector<PhysicalDevice> listed = Instance(platform).devices();
    std::vector<std::string> places;
    for (const DeviceInfo& device : devices) places.push_back(std::to_string(place_in_loaders_list(listed, device)));
    setenv("GGML_VK_VISIBLE_DEVICES", io::joined(places, ",").c_str(), 1);
  }
};

}  // namespace

const Driver& driver() {
  static const VulkanDriver vulkan;
  return vulkan;
}

}  // namespace gpubench::vulkan
