#include "backend/nvidia/nvml.hpp"

#include <array>

#include "backend/nvidia/libraries.hpp"

namespace gpubench::nvidia {

Nvml::Nvml(const Platform& platform) {
  const std::optional<SharedLibrary> found = open_library(platform, "libnvidia-ml.so.1");
  if (!found) return;
  Nvml started = *this;
  started.library_ = std::make_shared<SharedLibrary>(*found);
  start_status_ = started.call(GPUBENCH_NVML(nvmlInit_v2));
  if (start_status_ != NVML_SUCCESS) return;
  library_.reset(started.library_.get(),
                 [started](const SharedLibrary*) { started.call(GPUBENCH_NVML(nvmlShutdown)); });
}

std::string Nvml::driver_version() const {
  constexpr unsigned kSize = NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE;
  std::array<char, kSize + 1> text{};
  return call(GPUBENCH_NVML(nvmlSystemGetDriverVersion), text.data(), kSize) == NVML_SUCCESS ? text.data() : "";
}

std::optional<NvmlCard> Nvml::card(const std::string& pci_address) const {
  NvmlCard found{*this};
  if (call(GPUBENCH_NVML(nvmlDeviceGetHandleByPciBusId_v2), pci_address.c_str(), &found.handle) != NVML_SUCCESS)
    return std::nullopt;
  return found;
}

}  // namespace gpubench::nvidia
