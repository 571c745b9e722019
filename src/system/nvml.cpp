#include "system/nvml.hpp"

#include <array>

namespace gpubench {
namespace {

using nvml::Api;
using nvml::Counter;

Api load_calls(const SharedLibrary& library) {
  Api api;
#define GPUBENCH_NVML_LOAD(name, ...) api.name = reinterpret_cast<decltype(api.name)>(library.symbol(#name));
  GPUBENCH_NVML_CALLS(GPUBENCH_NVML_LOAD)
#undef GPUBENCH_NVML_LOAD
  return api;
}

// A clock, limit or link of zero is how some drivers say that they do not know.
template <class To, class From>
std::optional<To> positive(std::optional<From> value, To divisor = 1) {
  if (!value || *value <= 0) return std::nullopt;
  return static_cast<To>(*value) / divisor;
}

}  // namespace

std::optional<double> NvmlCard::sm_clock_mhz() const {
  return positive<double>(read<unsigned>(&Api::nvmlDeviceGetClockInfo, nvml::kClockSm));
}

std::optional<double> NvmlCard::memory_clock_mhz() const {
  return positive<double>(read<unsigned>(&Api::nvmlDeviceGetClockInfo, nvml::kClockMemory));
}

std::optional<double> NvmlCard::max_sm_clock_mhz() const {
  return positive<double>(read<unsigned>(&Api::nvmlDeviceGetMaxClockInfo, nvml::kClockSm));
}

std::optional<double> NvmlCard::temperature_c() const {
  if (const auto reading = read<nvml::Temperature>(&Api::nvmlDeviceGetTemperatureV)) return reading->celsius;
  return positive<double>(read<unsigned>(&Api::nvmlDeviceGetTemperature, nvml::kSensorGpu));
}

std::optional<double> NvmlCard::slowdown_temperature_c() const {
  // Cards that count down to their limit may answer with that margin, which would stop every run at once.
  constexpr unsigned kLowest = 60, kHighest = 125;
  const auto celsius = read<unsigned>(&Api::nvmlDeviceGetTemperatureThreshold, nvml::kThresholdSlowdown);
  if (!celsius || *celsius < kLowest || *celsius > kHighest) return std::nullopt;
  return *celsius;
}

std::optional<double> NvmlCard::power_w() const { return positive(read<unsigned>(&Api::nvmlDeviceGetPowerUsage), 1e3); }

std::optional<double> NvmlCard::power_limit_w() const {
  return positive(read<unsigned>(&Api::nvmlDeviceGetEnforcedPowerLimit), 1e3);
}

std::optional<double> NvmlCard::energy_j() const {
  const auto millijoules = read<Counter>(&Api::nvmlDeviceGetTotalEnergyConsumption);
  if (!millijoules) return std::nullopt;
  return static_cast<double>(*millijoules) / 1e3;
}

std::optional<Counter> NvmlCard::clock_events() const {
  if (const auto events = read<Counter>(&Api::nvmlDeviceGetCurrentClocksEventReasons)) return events;
  return read<Counter>(&Api::nvmlDeviceGetCurrentClocksThrottleReasons);
}

std::optional<int> NvmlCard::pcie_generation() const {
  return positive<int>(read<unsigned>(&Api::nvmlDeviceGetCurrPcieLinkGeneration));
}

std::optional<int> NvmlCard::pcie_width() const {
  return positive<int>(read<unsigned>(&Api::nvmlDeviceGetCurrPcieLinkWidth));
}

std::optional<int> NvmlCard::compute_processes() const {
  // Only half of the room is offered, since some drivers write longer records than their header declares.
  std::array<nvml::Process, 128> processes;
  for (const auto list :
       {api_->nvmlDeviceGetComputeRunningProcesses_v3, api_->nvmlDeviceGetComputeRunningProcesses_v2}) {
    unsigned count = processes.size() / 2;
    const nvml::Status status = nvml::call(list, device_, &count, processes.data());
    if (status == nvml::kSuccess || status == nvml::kInsufficientSize) return static_cast<int>(count);
  }
  return std::nullopt;
}

std::optional<std::int64_t> NvmlCard::uncorrected_ecc_errors() const {
  return read<Counter>(&Api::nvmlDeviceGetTotalEccErrors, nvml::kErrorsUncorrected, nvml::kCounterVolatile);
}

bool NvmlCard::lost() const {
  unsigned clock = 0;
  return nvml::call(api_->nvmlDeviceGetClockInfo, device_, nvml::kClockSm, &clock) == nvml::kGpuIsLost;
}

Nvml::Nvml(const Platform& platform) : api_(std::make_shared<Api>()) {
  const std::optional<SharedLibrary> library = platform.open_library("libnvidia-ml.so.1");
  if (!library) return;
  const Api api = load_calls(*library);
  start_status_ = nvml::call(api.nvmlInit_v2);
  if (start_status_ != nvml::kSuccess) return;
  api_ = std::shared_ptr<const Api>(new Api(api), [](const Api* started) {
    nvml::call(started->nvmlShutdown);
    delete started;
  });
}

std::string Nvml::driver_version() const {
  std::array<char, nvml::kDriverVersionSize + 1> text{};
  if (nvml::call(api_->nvmlSystemGetDriverVersion, text.data(), nvml::kDriverVersionSize) != nvml::kSuccess) return "";
  return text.data();
}

std::optional<NvmlCard> Nvml::card(const std::string& pci_address) const {
  nvml::Device device = nullptr;
  if (nvml::call(api_->nvmlDeviceGetHandleByPciBusId_v2, pci_address.c_str(), &device) != nvml::kSuccess) {
    return std::nullopt;
  }
  return NvmlCard(api_, device);
}

}  // namespace gpubench
