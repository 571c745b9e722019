#include "backend/nvidia/sensors.hpp"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "backend/nvidia/nvml.hpp"
#include "io/text.hpp"
#include "rules/facts.hpp"

namespace gpubench::nvidia {
namespace {

using rules::set_if_known;

// A clock, limit or link of zero is how some drivers say that they do not know.
template <class To, class From>
std::optional<To> positive(std::optional<From> value, To divisor = 1) {
  if (!value || *value <= 0) return std::nullopt;
  return static_cast<To>(*value) / divisor;
}

std::optional<bool> switched_on(std::optional<nvmlEnableState_t> state) {
  return state ? std::optional(*state != NVML_FEATURE_DISABLED) : std::nullopt;
}

class NvmlSensors final : public Sensors {
 public:
  explicit NvmlSensors(NvmlCard card) : card_(std::move(card)) {}

  std::optional<double> sm_clock_mhz() const override { return clock_mhz(NVML_CLOCK_SM); }
  std::optional<double> memory_clock_mhz() const override { return clock_mhz(NVML_CLOCK_MEM); }

  std::optional<double> temperature_c() const override {
    nvmlTemperature_t reading{.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
    if (card_.call(GPUBENCH_NVML(nvmlDeviceGetTemperatureV), &reading) == NVML_SUCCESS) return reading.temperature;
    return positive<double>(card_.read(GPUBENCH_NVML(nvmlDeviceGetTemperature), NVML_TEMPERATURE_GPU));
  }

  std::optional<double> slowdown_temperature_c() const override {
    // Cards that count down to their limit may answer with that margin, which would stop every run at once.
    const auto is_plausible = [](std::optional<double> celsius) { return celsius >= 60 && celsius <= 125; };
    std::optional<double> celsius =
        card_.read(GPUBENCH_NVML(nvmlDeviceGetTemperatureThreshold), NVML_TEMPERATURE_THRESHOLD_SLOWDOWN);
    if (!is_plausible(celsius)) celsius = slowdown_from_margin();
    return is_plausible(celsius) ? celsius : std::nullopt;
  }

  // After the A100, the older call gives the mean of the last second, which for a short case is partly idle.
  std::optional<double> power_w() const override {
    if (const auto watts = positive(field_value(NVML_FI_DEV_POWER_INSTANT), 1e3)) return watts;
    return positive(card_.read(GPUBENCH_NVML(nvmlDeviceGetPowerUsage)), 1e3);
  }

  std::optional<double> power_limit_w() const override {
    return positive(card_.read(GPUBENCH_NVML(nvmlDeviceGetEnforcedPowerLimit)), 1e3);
  }

  std::optional<double> energy_j() const override {
    const auto millijoules = card_.read(GPUBENCH_NVML(nvmlDeviceGetTotalEnergyConsumption));
    return millijoules ? std::optional(static_cast<double>(*millijoules) / 1e3) : std::nullopt;
  }

  std::optional<Throttling> throttling() const override {
    auto events = card_.read(GPUBENCH_NVML(nvmlDeviceGetCurrentClocksEventReasons));
    if (!events) events = card_.read(GPUBENCH_NVML(nvmlDeviceGetCurrentClocksThrottleReasons));
    if (!events) return std::nullopt;
    const auto has = [&](unsigned long long event) { return (*events & event) != 0; };
    if (has(nvmlClocksEventReasonGpuIdle)) return Throttling{};  // Whatever holds back an idle card costs no work.
    const bool heat = has(nvmlClocksThrottleReasonHwThermalSlowdown),
               brake = has(nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
    // The general slowdown bit comes with its two named causes.
    return Throttling{.power_cap = has(nvmlClocksEventReasonSwPowerCap),
                      .thermal = heat || has(nvmlClocksEventReasonSwThermalSlowdown),
                      .power_brake = brake,
                      .hardware_slowdown = has(nvmlClocksThrottleReasonHwSlowdown) && !heat && !brake};
  }

  std::optional<int> pcie_generation() const override {
    return positive<int>(card_.read(GPUBENCH_NVML(nvmlDeviceGetCurrPcieLinkGeneration)));
  }

  std::optional<int> pcie_width() const override {
    return positive<int>(card_.read(GPUBENCH_NVML(nvmlDeviceGetCurrPcieLinkWidth)));
  }

  // A desktop's compositor, browser and terminal are on both lists, which nvidia-smi shows as C+G.
  std::optional<int> compute_processes() const override {
    const auto computing = processes({GPUBENCH_NVML(nvmlDeviceGetComputeRunningProcesses_v3),
                                      GPUBENCH_NVML(nvmlDeviceGetComputeRunningProcesses_v2)});
    if (!computing) return std::nullopt;
    const auto drawing = processes({GPUBENCH_NVML(nvmlDeviceGetGraphicsRunningProcesses_v3),
                                    GPUBENCH_NVML(nvmlDeviceGetGraphicsRunningProcesses_v2)});
    return static_cast<int>(std::ranges::count_if(*computing, [&](const nvmlProcessInfo_t& process) {
      return !drawing || process.pid == 0 || std::ranges::count(*drawing, process.pid, &nvmlProcessInfo_t::pid) == 0;
    }));
  }

  std::optional<std::int64_t> uncorrected_ecc_errors() const override {
    return ecc_errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC);
  }

  bool lost() const override {
    unsigned clock = 0;
    return card_.call(GPUBENCH_NVML(nvmlDeviceGetClockInfo), NVML_CLOCK_SM, &clock) == NVML_ERROR_GPU_IS_LOST;
  }

  Params settings() const override {
    Params facts;
    set_if_known(facts, "default_power_limit_w",
                 positive(card_.read(GPUBENCH_NVML(nvmlDeviceGetPowerManagementDefaultLimit)), 1e3));
    for (const auto& [name, clock] :
         {std::pair{"sm_clock_mhz", NVML_CLOCK_GRAPHICS}, {"memory_clock_mhz", NVML_CLOCK_MEM}}) {
      set_if_known(facts, std::string("application_") + name,
                   card_.read(GPUBENCH_NVML(nvmlDeviceGetApplicationsClock), clock));
      set_if_known(facts, std::string("default_") + name,
                   card_.read(GPUBENCH_NVML(nvmlDeviceGetDefaultApplicationsClock), clock));
    }
    set_if_known(facts, "persistence_mode", switched_on(card_.read(GPUBENCH_NVML(nvmlDeviceGetPersistenceMode))));
    if (const auto mode = card_.read(GPUBENCH_NVML(nvmlDeviceGetComputeMode))) {
      facts.set("compute_mode", std::string(mode == NVML_COMPUTEMODE_DEFAULT      ? "default"
                                            : mode == NVML_COMPUTEMODE_PROHIBITED ? "prohibited"
                                                                                  : "exclusive"));
    }
    if (const auto mode = card_.read(GPUBENCH_NVML(nvmlDeviceGetVirtualizationMode)))
      facts.set("vgpu", mode == NVML_GPU_VIRTUALIZATION_MODE_VGPU);
    if (nvmlEnableState_t now{}; card_.read(GPUBENCH_NVML(nvmlDeviceGetEccMode), &now))
      facts.set("ecc_enabled", now != NVML_FEATURE_DISABLED);
    set_if_known(facts, "card_pcie_generation", card_.read(GPUBENCH_NVML(nvmlDeviceGetGpuMaxPcieLinkGeneration)));
    set_if_known(facts, "max_pcie_generation", card_.read(GPUBENCH_NVML(nvmlDeviceGetMaxPcieLinkGeneration)));
    set_if_known(facts, "max_pcie_width", card_.read(GPUBENCH_NVML(nvmlDeviceGetMaxPcieLinkWidth)));
    if (const auto memory = card_.read(GPUBENCH_NVML(nvmlDeviceGetMemoryInfo)); memory && memory->total > 0)
      facts.set("memory_used_percent", static_cast<std::int64_t>(100 * memory->used / memory->total));
    return facts;
  }

  Params health() override {
    Params facts;
    set_if_known(facts, "ecc_corrected_ever", ecc_errors(NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_AGGREGATE_ECC));
    set_if_known(facts, "ecc_uncorrected_ever", ecc_errors(NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_AGGREGATE_ECC));
    set_if_known(facts, "ecc_corrected", ecc_errors(NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC));
    set_if_known(facts, "retired_pages", retired_pages());
    set_if_known(facts, "repair_pending",
                 switched_on(card_.read(GPUBENCH_NVML(nvmlDeviceGetRetiredPagesPendingStatus))));
    unsigned correctable = 0, uncorrectable = 0, pending = 0;
    if (const auto failed =
            card_.read(GPUBENCH_NVML(nvmlDeviceGetRemappedRows), &correctable, &uncorrectable, &pending)) {
      facts.set("remapped_rows", std::int64_t{correctable} + uncorrectable);
      facts.set("repair_pending", pending != 0);
      facts.set("remapping_failed", *failed != 0);
    }
    set_if_known(facts, "pcie_replays", card_.read(GPUBENCH_NVML(nvmlDeviceGetPcieReplayCounter)));
    if (xid_events_) {
      facts.set("new_xids", drain_xids());
    } else {
      listen_for_xids();
    }
    return facts;
  }

 private:
  std::optional<double> clock_mhz(nvmlClockType_t clock) const {
    return positive<double>(card_.read(GPUBENCH_NVML(nvmlDeviceGetClockInfo), clock));
  }

  std::optional<std::int64_t> ecc_errors(nvmlMemoryErrorType_t kind, nvmlEccCounterType_t period) const {
    return card_.read(GPUBENCH_NVML(nvmlDeviceGetTotalEccErrors), kind, period);
  }

  std::optional<int> field_value(unsigned field) const {
    nvmlFieldValue_t answer{.fieldId = field, .nvmlReturn = NVML_ERROR_FUNCTION_NOT_FOUND};
    const bool given = card_.call(GPUBENCH_NVML(nvmlDeviceGetFieldValues), 1, &answer) == NVML_SUCCESS &&
                       answer.nvmlReturn == NVML_SUCCESS;
    const bool is_int =
        answer.valueType == NVML_VALUE_TYPE_SIGNED_INT || answer.valueType == NVML_VALUE_TYPE_UNSIGNED_INT;
    return given && is_int ? std::optional(answer.value.siVal) : std::nullopt;
  }

  // From Ada on, a card counts down: T.Limit is the margin to its highest operating temperature, and its thresholds are
  // values of that margin, such as -2.
  std::optional<double> slowdown_from_margin() const {
    nvmlMarginTemperature_t margin{.version = nvmlMarginTemperature_v1};
    if (card_.call(GPUBENCH_NVML(nvmlDeviceGetMarginTemperature), &margin) != NVML_SUCCESS) return std::nullopt;
    const std::optional<int> threshold = field_value(NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT);
    const std::optional<double> celsius = temperature_c();
    return threshold && celsius ? std::optional(*celsius + margin.marginTemperature - *threshold) : std::nullopt;
  }

  // Asks with the first of the calls that the driver has. Of a list that is too long, only the length is known.
  std::optional<std::vector<nvmlProcessInfo_t>> processes(
      std::initializer_list<Symbol<decltype(::nvmlDeviceGetComputeRunningProcesses_v3)>> calls) const {
    constexpr unsigned kRoom = 256;
    for (const auto list : calls) {
      // Only half of the room is offered, since some drivers write longer records than their header declares.
      std::vector<nvmlProcessInfo_t> running(kRoom);
      unsigned count = kRoom / 2;
      const nvmlReturn_t status = card_.call(list, &count, running.data());
      if (status != NVML_SUCCESS && status != NVML_ERROR_INSUFFICIENT_SIZE) continue;
      running.resize(count);
      return running;
    }
    return std::nullopt;
  }

  // Asked with no room for their addresses, the driver only counts them.
  std::optional<unsigned> retired_pages() const {
    unsigned total = 0;
    for (const auto cause :
         {NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR}) {
      unsigned count = 0;
      unsigned long long no_room = 0;
      const nvmlReturn_t status = card_.call(GPUBENCH_NVML(nvmlDeviceGetRetiredPages), cause, &count, &no_room);
      if (status != NVML_SUCCESS && status != NVML_ERROR_INSUFFICIENT_SIZE) return std::nullopt;
      total += count;
    }
    return total;
  }

  void listen_for_xids() {
    nvmlEventSet_t events = nullptr;
    if (card_.library.call(GPUBENCH_NVML(nvmlEventSetCreate), &events) != NVML_SUCCESS) return;
    xid_events_.reset(events, [this](nvmlEventSet_t set) { card_.library.call(GPUBENCH_NVML(nvmlEventSetFree), set); });
    if (card_.call(GPUBENCH_NVML(nvmlDeviceRegisterEvents), nvmlEventTypeXidCriticalError, events) != NVML_SUCCESS)
      xid_events_.reset();
  }

  std::string drain_xids() const {
    constexpr int kMostEvents = 1000;
    std::set<std::string> seen;
    for (int i = 0; i < kMostEvents; ++i) {
      nvmlEventData_t event{};
      if (card_.library.call(GPUBENCH_NVML(nvmlEventSetWait_v2), xid_events_.get(), &event, 1U) != NVML_SUCCESS) break;
      seen.insert(std::to_string(event.eventData));
    }
    return io::joined({seen.begin(), seen.end()}, " ");
  }

  NvmlCard card_;
  std::shared_ptr<nvmlEventSet_st> xid_events_;  // Null if the driver gives none.
};

}  // namespace

std::shared_ptr<Sensors> open_sensors(const Platform& platform, const std::string& pci_address) {
  const std::optional<NvmlCard> card = Nvml(platform).card(pci_address);
  return card ? std::make_shared<NvmlSensors>(*card) : nullptr;
}

}  // namespace gpubench::nvidia
