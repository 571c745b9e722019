#include "backend/vulkan/survey.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>

#include "cards/names.hpp"
#include "cards/recognition.hpp"
#include "io/text.hpp"
#include "system/host.hpp"
#include "system/pci_cards.hpp"
#include "system/system_files.hpp"

namespace gpubench::vulkan {
namespace {

bool is_discrete_card(const PhysicalDevice& device) {
  return device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

bool is_software_driver(const PhysicalDevice& device) {
  return device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

std::string uuid_bytes(const PhysicalDevice& device) {
  return {std::begin(device.properties11.deviceUUID), std::end(device.properties11.deviceUUID)};
}

bool are_one_card(const PhysicalDevice& a, const PhysicalDevice& b) {
  if (!a.pci_address.empty() || !b.pci_address.empty()) return a.pci_address == b.pci_address;
  return uuid_bytes(a) == uuid_bytes(b) && uuid_bytes(a) != std::string(VK_UUID_SIZE, '\0');
}

// Lower is better. The shaders are checked against RADV's compiler, and NVIDIA's own driver is faster than NVK.
auto driver_preference(const PhysicalDevice& device) {
  const VkDriverId driver = device.properties12.driverID;
  const bool favoured = driver == VK_DRIVER_ID_MESA_RADV || driver == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
  return std::tuple(!device.lacks.empty(), !favoured, driver, ~device.properties.driverVersion);
}

auto place_in_numbering(const PhysicalDevice& device) {
  return std::tuple(!is_discrete_card(device), is_software_driver(device), device.pci_address.empty(),
                    device.pci_address, std::string(device.properties.deviceName), uuid_bytes(device));
}

std::string maker_of(const PhysicalDevice& device) {
  // Apple's GPU is not on the PCI bus, so Mesa gives it a vendor id of its own.
  if (device.properties12.driverID == VK_DRIVER_ID_MESA_HONEYKRISP) return "Apple";
  return is_software_driver(device) ? "" : system::pci_vendor_name(static_cast<int>(device.properties.vendorID));
}

// Some MI50s are said to show Vulkan half of their memory. Only amdgpu tells the whole.
std::int64_t memory_beyond_heap(const Platform& platform, const DeviceInfo& info) {
  if (info.integrated || info.pci_address.empty()) return 0;
  const std::string total = system::file_text(system::pci_folder(platform, info.pci_address) / "mem_info_vram_total");
  const std::int64_t hidden = system::leading_integer(total).value_or(0) - info.memory_bytes;
  return hidden > info.memory_bytes / 4 ? hidden : 0;
}

// What the driver leaves unsaid comes from the card table, or else is assumed.
void complete_from_table(DeviceInfo& info, std::uint32_t pci_device_id) {
  constexpr int kUsualUnits = 64, kUsualIntegratedUnits = 8;
  const cards::Card* card = cards::recognise_card(info, fmt::format("{:04x}", pci_device_id));
  info.cache_bytes = cards::presumed_cache_bytes(info, card);
  if (card != nullptr) {
    info.card = card->id;
    info.clock_mhz = card->boost_mhz;
  }
  if (info.sm_count > 0) return;
  const int listed = card != nullptr ? card->sm_count : 0;
  info.sm_count = listed > 0 ? listed : info.integrated ? kUsualIntegratedUnits : kUsualUnits;
  info.sm_count_assumed = listed == 0 || info.integrated;  // Apple sells one name with several counts.
}

Survey::Library driver_library(const PhysicalDevice& device) {
  return {.name = io::joined(cards::name_words(device.properties12.driverName), "-"),
          .version = device.properties12.driverInfo};
}

}  // namespace

std::vector<std::size_t> numbering_of(const std::vector<PhysicalDevice>& listed) {
  std::vector<std::size_t> places(listed.size()), kept;
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](std::size_t place) { return driver_preference(listed[place]); });
  for (const std::size_t place : places) {
    const auto is_it = [&](std::size_t other) { return are_one_card(listed[other], listed[place]); };
    if (std::ranges::none_of(kept, is_it)) kept.push_back(place);
  }
  std::ranges::stable_sort(kept, {}, [&](std::size_t place) { return place_in_numbering(listed[place]); });
  return kept;
}

Survey::Device survey_device(const Platform& platform, const PhysicalDevice& device, int index) {
  const bool has_matrices = device.features.matrix(DType::f16, DType::f32).has_value();
  DeviceInfo info{
      .id = DeviceId{"vulkan", index}.text(),
      .name = device.properties.deviceName,
      .memory_bytes = static_cast<std::int64_t>(device.memory.memoryHeaps[device.largest_local_heap()].size),
      .vendor = maker_of(device),
      .sm_count = device.compute_units,
      .pci_address = device.pci_address,
      .integrated = !is_discrete_card(device),
      .software = is_software_driver(device),
      .capabilities = {.tensor_cores = has_matrices,
                       .int8_tensor_cores = device.features.matrix(DType::i8, DType::i32).has_value(),
                       .fp16_is_storage = !has_matrices,
                       .own_shaders = true,
                       .works_alone = true}};
  if (info.software) {
    info.cache_bytes = system::last_level_cache_bytes(platform);
    info.sm_count = 1;
    info.sm_count_assumed = true;
  } else {
    info.hidden_memory_bytes = memory_beyond_heap(platform, info);
    complete_from_table(info, device.properties.deviceID);
  }
  if (!device.lacks.empty()) {
    return {info, fmt::format("its Vulkan driver lacks {}; a newer one may not", io::joined(device.lacks)), true};
  }
  // Where NVIDIA's own API has broken, a job must fail and not move to this one.
  const bool by_default = info.vendor == "Apple" || (!info.integrated && info.vendor != "NVIDIA");
  return {info, "", !by_default};
}

Survey survey_devices(const Platform& platform, const std::vector<PhysicalDevice>& listed) {
  Survey found;
  for (const std::size_t place : numbering_of(listed)) {
    found.devices.push_back(survey_device(platform, listed[place], static_cast<int>(found.devices.size())));
    const Survey::Library library = driver_library(listed[place]);
    if (!library.version.empty() && std::ranges::count(found.libraries, library.name, &Survey::Library::name) == 0)
      found.libraries.push_back(library);
  }
  if (listed.empty())
    found.problem = "no Vulkan driver finds a device; for AMD, Intel and Apple, install mesa-vulkan-drivers";
  return found;
}

}  // namespace gpubench::vulkan
