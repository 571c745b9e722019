#include "backend/nvidia/driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "backend/nvidia/nvml.hpp"
#include "backend/nvidia/rules.hpp"
#include "backend/nvidia/sensors.hpp"
#include "cards/advice.hpp"
#include "cards/card_table.hpp"
#include "cards/peaks.hpp"
#include "io/text.hpp"
#include "rules/facts.hpp"
#include "system/host.hpp"
#include "system/system_files.hpp"

namespace gpubench::nvidia {
namespace {

constexpr const char* kVisibleDevices = "CUDA_VISIBLE_DEVICES";
constexpr const char* kVendor = "NVIDIA";

std::string state_of(const Nvml& nvml) {
  const std::optional<nvmlReturn_t> status = nvml.start_status();
  if (!status) return kNvmlMissing;
  if (status == NVML_SUCCESS) return kNvmlWorking;
  if (status == NVML_ERROR_LIB_RM_VERSION_MISMATCH) return kNvmlMismatch;
  return status == NVML_ERROR_DRIVER_NOT_LOADED ? "driver not loaded" : "error " + std::to_string(*status);
}

std::string problem_of(const system::PciGpu& gpu, const Survey& survey) {
  if (std::string age = cards::why_too_old(gpu.device_id); !age.empty()) return age;
  if (gpu.driver == "nvidia") return survey.problem;
  if (gpu.driver.empty())
    return "no driver is loaded for it; install NVIDIA's driver, and see that nvidia-smi lists the card";
  return fmt::format("the {} driver holds it; unbind it from that, and install NVIDIA's driver", gpu.driver);
}

void add_cards_unseen_by_cuda(Survey& survey, const Platform& platform) {
  constexpr int kVendorId = 0x10DE;
  const bool cuda_sees_some = !survey.devices.empty();
  std::vector<system::PciGpu> on_the_bus = system::pci_gpus(platform);
  std::erase_if(on_the_bus, [](const system::PciGpu& gpu) { return gpu.vendor_id != kVendorId; });
  // CUDA itself would only ask for a newer driver.
  const auto too_old = [](const system::PciGpu& gpu) { return !cards::why_too_old(gpu.device_id).empty(); };
  if (!cuda_sees_some && !on_the_bus.empty() && std::ranges::all_of(on_the_bus, too_old))
    survey.problem = cards::why_too_old(on_the_bus.front().device_id);
  for (const system::PciGpu& gpu : on_the_bus) {
    if (cuda_sees_some && gpu.driver == "nvidia") continue;  // Listed already, or hidden on purpose.
    const auto same = [&](const Survey::Device& seen) {
      return io::loose_name(seen.info.pci_address) == io::loose_name(gpu.address);
    };
    if (std::ranges::any_of(survey.devices, same)) continue;
    const DeviceInfo info{.id = "pci:" + gpu.address,
                          .name = fmt::format("NVIDIA device {:04x}", gpu.device_id),
                          .vendor = kVendor,
                          .pci_address = gpu.address};
    survey.devices.push_back({info, problem_of(gpu, survey)});
  }
}

}  // namespace

Survey CudaDriverBase::survey(const Platform& platform) const {
  Survey found = survey_runtime();
  const Nvml nvml(platform);
  found.driver_version = nvml.driver_version();
  found.facts.set("nvml", state_of(nvml));
  for (Survey::Device& device : found.devices) {
    if (const auto card = nvml.card(device.info.pci_address))
      device.info.max_clock_mhz = card->read(GPUBENCH_NVML(nvmlDeviceGetMaxClockInfo), NVML_CLOCK_SM).value_or(0);
    device.info.vendor = kVendor;
    device.info.card = cards::identify_card(device.info);
  }
  return found;
}

// WSL hides both the module and the cards, so there only NVML tells of a driver.
void CudaDriverBase::scan(const Platform& platform, Survey& survey) const {
  const std::string module = system::file_text(system::system_path(platform, "sys/module/nvidia/version"));
  if (survey.driver_version.empty()) survey.driver_version = module;
  add_cards_unseen_by_cuda(survey, platform);
  rules::set_if_known(survey.facts, "kernel_module", module);
  rules::set_if_known(survey.facts, "problem", survey.problem);
  survey.facts.set("environment", notable_environment());
}

std::shared_ptr<Sensors> CudaDriverBase::sensors(const Platform& platform, const DeviceInfo& device) const {
  return open_sensors(platform, device.pci_address);
}

void CudaDriverBase::add_topology(const Platform& platform, Topology& topology) const {
  nvidia::add_topology(platform, topology);
}

const rules::Vendor* CudaDriverBase::vendor_rules() const { return &vendor(); }

std::string CudaDriverBase::visible_devices() const {
  const char* visible = std::getenv(kVisibleDevices);
  return visible != nullptr ? visible : "";
}

void CudaDriverBase::set_visible_devices(const Platform& /*platform*/, const std::vector<DeviceInfo>& devices,
                                         bool with_others) const {
  constexpr std::size_t kMostCards = 32;  // CUDA reads the list up to the first card that is not there.
  const char* ours = std::getenv(kVisibleDevices);
  std::vector<std::string> all, shown;
  if (ours != nullptr) all = io::split(ours, ',');
  while (ours == nullptr && all.size() < kMostCards) all.push_back(std::to_string(all.size()));
  for (const DeviceInfo& device : devices)
    shown.push_back(ours != nullptr ? all.at(device.index()) : std::to_string(device.index()));
  for (const std::string& card : all) {
    if (with_others && !devices.empty() && std::ranges::count(shown, card) == 0) shown.push_back(card);
  }
  setenv(kVisibleDevices, io::joined(shown, ",").c_str(), 1);
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // In which the devices got their numbers.
}

Capabilities capabilities_of(const DeviceInfo& card) {
  const int capability = card.compute_capability;
  const bool tensor_cores = capability >= 70 && cards::rate_variant_for(card.name) != "no_tensor";
  return {.tensor_cores = tensor_cores,
          .int8_tensor_cores = tensor_cores && capability > 70,
          .fp16_is_storage = capability < 70,
          .peak_instruction = capability < 90 || capability >= 120 ? ""
                              : capability < 100                   ? "wgmma"
                                                                   : "tcgen05"};
}

}  // namespace gpubench::nvidia
