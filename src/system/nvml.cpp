#include "system/nvml.hpp"

#include <algorithm>
#include <initializer_list>
#include <vector>

namespace gpubench::system {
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

std::optional<int> field_value(const NvmlCard& card, unsigned field) {
  nvml::FieldValue answer{.field = field};
  const bool given =
      card.call(&Api::nvmlDeviceGetFieldValues, 1, &answer) == nvml::kSuccess && answer.status == nvml::kSuccess;
  if (!given || (answer.type != nvml::kValueSigned && answer.type != nvml::kValueUnsigned)) return std::nullopt;
  return answer.value;
}

// From Ada on, a card counts down: T.Limit is the margin to its highest operating temperature, and its thresholds are
// values of that margin, such as -2.
std::optional<double> slowdown_from_margin(const NvmlCard& card) {
  const auto margin = card.read<nvml::MarginTemperature>(&Api::nvmlDeviceGetMarginTemperature);
  const std::optional<int> threshold = margin ? field_value(card, nvml::kFieldSlowdownTLimit) : std::nullopt;
  const std::optional<double> celsius = threshold ? card.temperature_c() : std::nullopt;
  if (!margin || !threshold || !celsius) return std::nullopt;
  return *celsius + margin->celsius - *threshold;
}

// Asks with the first of the calls that the driver has. Of a list that is too long, only the length is known.
std::optional<std::vector<nvml::Process>> running_processes(
    const NvmlCard& card, std::initializer_list<decltype(&Api::nvmlDeviceGetComputeRunningProcesses_v3)> calls) {
  constexpr unsigned kRoom = 256;
  for (const auto list : calls) {
    // Only half of the room is offered, since some drivers write longer records than their header declares.
    std::vector<nvml::Process> processes(kRoom);
    unsigned count = kRoom / 2;
    const nvml::Status status = card.call(list, &count, processes.data());
    if (status != nvml::kSuccess && status != nvml::kInsufficientSize) continue;
    processes.resize(count);
    return processes;
  }
  return std::nullopt;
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
  const auto is_plausible = [](std::optional<double> celsius) { return celsius >= 60 && celsius <= 125; };
  std::optional<double> celsius = read<unsigned>(&Api::nvmlDeviceGetTemperatureThreshold, nvml::kThresholdSlowdown);
  if (!is_plausible(celsius)) celsius = slowdown_from_margin(*this);
  return is_plausible(celsius) ? celsius : std::nullopt;
}

// After the A100, the older call gives the mean of the last second, which for a short case is partly idle.
std::optional<double> NvmlCard::power_w() const {
  if (const auto watts = positive(field_value(*this, nvml::kFieldPowerInstant), 1e3)) return watts;
  return positive(read<unsigned>(&Api::nvmlDeviceGetPowerUsage), 1e3);
}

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

// A desktop's compositor, browser and terminal are on both lists, which nvidia-smi shows as C+G.
std::optional<int> NvmlCard::compute_processes() const {
  const auto computing = running_processes(
      *this, {&Api::nvmlDeviceGetComputeRunningProcesses_v3, &Api::nvmlDeviceGetComputeRunningProcesses_v2});
  if (!computing) return std::nullopt;
  const auto drawing = running_processes(
      *this, {&Api::nvmlDeviceGetGraphicsRunningProcesses_v3, &Api::nvmlDeviceGetGraphicsRunningProcesses_v2});
  return static_cast<int>(std::ranges::count_if(*computing, [&](const nvml::Process& process) {
    return !drawing || process.pid == 0 || std::ranges::count(*drawing, process.pid, &nvml::Process::pid) == 0;
  }));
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

}  // namespace gpubench::system
