// NVML, with the numbers of its documentation. It sees every card, whatever CUDA is allowed to see.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <span>

#include "tests/virtual_gpu/library.hpp"
#include "tests/virtual_gpu/platform.hpp"

namespace gpubench::virtual_gpu {
namespace {

using Counter = unsigned long long;

enum Status : int {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kGpuIsLost = 15,
  kVersionMismatch = 18,
  kArgumentVersionMismatch = 25,
};

constexpr int kSlowdownTLimit = -2;
constexpr unsigned kPowerLimitMw = 250'000, kWorkingPowerMw = 200'000;

std::atomic<int> users = 0;

template <class T>
Status answer(const Device* device, T* into, std::type_identity_t<T> value, bool supported = true) {
  if (users == 0) return kUninitialized;
  if (device == nullptr || into == nullptr) return kInvalidArgument;
  if (device->has_developed(Fault::lost_card)) return kGpuIsLost;
  if (!supported) return kNotSupported;
  *into = value;
  return kSuccess;
}

// Sensors lag, so a card still looks busy just after its work has ended.
bool is_loaded(const Device* device) { return machine().now() < device->busy_until + kLaunchSeconds; }
bool is_throttled(const Device* device) { return device->card.has(Fault::throttle) && is_loaded(device); }

Status nvmlInit_v2() {
  if (profile().has(Fault::no_driver)) return kDriverNotLoaded;
  if (profile().has(Fault::driver_mismatch)) return kVersionMismatch;
  ++users;
  return kSuccess;
}

Status nvmlShutdown() {
  if (users == 0) return kUninitialized;
  --users;
  return kSuccess;
}

Status nvmlSystemGetDriverVersion(char* text, unsigned room) {
  if (users == 0) return kUninitialized;
  std::snprintf(text, room, "%s", driver_version());
  return kSuccess;
}

Status nvmlDeviceGetHandleByPciBusId_v2(const char* address, Device** handle) {
  if (users == 0) return kUninitialized;
  unsigned domain = 0, bus = 0, slot = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): what overflows matches no card.
  if (std::sscanf(address, "%x:%x:%x", &domain, &bus, &slot) != 3) return kInvalidArgument;
  for (Device& device : machine().devices) {
    if (domain == 0 && static_cast<int>(bus) == device.card.pci_bus && slot == 0)
      return answer(&device, handle, &device);
  }
  return kNotFound;
}

Status nvmlDeviceGetMaxClockInfo(const Device* device, unsigned /*clock*/, unsigned* mhz) {
  return answer(device, mhz, device->card.reported_clock_mhz());
}

Status nvmlDeviceGetClockInfo(const Device* device, unsigned clock, unsigned* mhz) {
  constexpr unsigned kMemory = 2;
  const unsigned full = device->card.reported_clock_mhz();
  return answer(device, mhz,
                clock == kMemory       ? full
                : is_throttled(device) ? full / 2
                : is_loaded(device)    ? full
                                       : (full + 4) / 5);
}

bool is_p100(const Device* device) { return device->card.compute_capability == 60; }
bool has_t_limit(const Device* device) { return device->card.compute_capability >= 89; }
bool names_thresholds(const Device* device) { return !device->card.has(Fault::no_threshold); }
int slowdown_celsius(const Device* device) { return !names_thresholds(device) ? 97 : is_p100(device) ? 82 : 90; }

// Each card has a temperature of its own, so that a reading from the wrong one shows: 50 C, 51 C and so on.
int celsius_of(const Device* device) {
  if (device->has_developed(Fault::overheat)) return slowdown_celsius(device);
  if (is_p100(device) && is_loaded(device)) return 80;
  return is_throttled(device) ? 85 : 50 + device->card.pci_index;
}

Status nvmlDeviceGetTemperature(const Device* device, unsigned /*sensor*/, unsigned* celsius) {
  return answer(device, celsius, celsius_of(device));
}

// From Ada on it is withdrawn, as nvml.h announces.
Status nvmlDeviceGetTemperatureThreshold(const Device* device, unsigned threshold, unsigned* celsius) {
  constexpr unsigned kShutdown = 0, kSlowdown = 1;
  return answer(device, celsius, slowdown_celsius(device) + (threshold == kShutdown ? 3 : 0),
                threshold <= kSlowdown && names_thresholds(device) && !has_t_limit(device));
}

struct MarginTemperature {
  unsigned version;
  int celsius;
};

Status nvmlDeviceGetMarginTemperature(const Device* device, MarginTemperature* margin) {
  if (margin->version != (sizeof(MarginTemperature) | 1U << 24U)) return kArgumentVersionMismatch;
  return answer(device, &margin->celsius, slowdown_celsius(device) + kSlowdownTLimit - celsius_of(device),
                has_t_limit(device));
}

unsigned milliwatts_of(const Device* device) { return is_loaded(device) ? kWorkingPowerMw : kWorkingPowerMw / 10; }

struct FieldValue {
  unsigned field, scope;
  long long timestamp, latency;
  unsigned type;
  Status status;
  int value, rest_of_value;
};

// The call succeeds even where a field does not.
Status nvmlDeviceGetFieldValues(const Device* device, int count, FieldValue* values) {
  constexpr unsigned kPowerInstant = 186, kSlowdown = 194, kUnsigned = 1, kSigned = 5;
  for (FieldValue& one : std::span(values, count)) {
    const bool power = one.field == kPowerInstant;
    one.type = power ? kUnsigned : kSigned;
    one.status = answer(device, &one.value, power ? static_cast<int>(milliwatts_of(device)) : kSlowdownTLimit,
                        power || (one.field == kSlowdown && has_t_limit(device) && names_thresholds(device)));
  }
  return kSuccess;
}

Status nvmlDeviceGetCurrentClocksThrottleReasons(const Device* device, Counter* reasons) {
  constexpr Counter kIdle = 0x1, kSoftwareThermal = 0x20;
  return answer(device, reasons, is_throttled(device) ? kSoftwareThermal : is_loaded(device) ? 0 : kIdle);
}

// After the A100 it is the mean of the last second.
Status nvmlDeviceGetPowerUsage(const Device* device, unsigned* milliwatts) {
  const double share = device->card.compute_capability > 80 ? std::clamp<double>(device->seconds_worked, 0.1, 1) : 1;
  return answer(device, milliwatts, std::max<unsigned>(milliwatts_of(device) * share, kWorkingPowerMw / 10));
}

Status nvmlDeviceGetEnforcedPowerLimit(const Device* device, unsigned* milliwatts) {
  return answer(device, milliwatts, kPowerLimitMw);
}

// It moves every tenth of a second.
Status nvmlDeviceGetTotalEnergyConsumption(const Device* device, Counter* millijoules) {
  const double counted_s = std::floor(device->seconds_worked * 10) / 10;
  return answer(device, millijoules, counted_s * kWorkingPowerMw, device->card.compute_capability >= 70);
}

Status nvmlDeviceGetCurrPcieLinkGeneration(const Device* device, unsigned* generation) {
  return answer(device, generation, is_loaded(device) ? 3 : 1);
}

Status nvmlDeviceGetCurrPcieLinkWidth(const Device* device, unsigned* lanes) {
  return answer(device, lanes, device->card.link_width());
}

Status nvmlDeviceGetTotalEccErrors(const Device* device, unsigned kind, unsigned /*period*/, Counter* count) {
  constexpr unsigned kUncorrected = 1;
  return answer(device, count, kind == kUncorrected && device->has_developed(Fault::ecc_error) ? 1 : 0);
}

Status nvmlDeviceGetPowerManagementDefaultLimit(const Device* device, unsigned* milliwatts) {
  return answer(device, milliwatts, kPowerLimitMw);
}

Status nvmlDeviceGetDefaultApplicationsClock(const Device* device, unsigned /*clock*/, unsigned* mhz) {
  return answer(device, mhz, device->card.reported_clock_mhz());
}

Status nvmlDeviceGetApplicationsClock(const Device* device, unsigned clock, unsigned* mhz) {
  return nvmlDeviceGetDefaultApplicationsClock(device, clock, mhz);
}

Status nvmlDeviceGetEccMode(const Device* device, unsigned* current, unsigned* pending) {
  answer(device, pending, 1);
  return answer(device, current, 1);
}

// Pages are retired before Ampere, and rows remapped from then on.
Status nvmlDeviceGetRetiredPages(const Device* device, unsigned cause, unsigned* count, Counter* /*addresses*/) {
  constexpr unsigned kDoubleBit = 1;
  const unsigned room = *count, pages = cause == kDoubleBit ? device->card.number(Fault::retired).value_or(0) : 0;
  const Status status = answer(device, count, pages, device->card.compute_capability < 80);
  return status == kSuccess && room < pages ? kInsufficientSize : status;
}

Status nvmlDeviceGetRetiredPagesPendingStatus(const Device* device, unsigned* pending) {
  return answer(device, pending, 0, device->card.compute_capability < 80);
}

Status nvmlDeviceGetRemappedRows(const Device* device, unsigned* correctable, unsigned* uncorrectable,
                                 unsigned* pending, unsigned* failed) {
  const bool supported = device->card.compute_capability >= 80;
  for (unsigned* none : {correctable, pending, failed}) answer(device, none, 0, supported);
  return answer(device, uncorrectable, device->card.number(Fault::retired).value_or(0), supported);
}

struct MemoryInfo {
  Counter total, free, used;
};

Status nvmlDeviceGetMemoryInfo(const Device* device, MemoryInfo* memory) {
  const Counter total = device->card.memory_bytes(), used = device->card.has(Fault::busy) ? total / 8 * 7 : total / 64;
  return answer(device, memory, {total, total - used, used}, !device->card.has(Fault::integrated));
}

Status nvmlDeviceGetPersistenceMode(const Device* device, unsigned* enabled) { return answer(device, enabled, 1); }
Status nvmlDeviceGetComputeMode(const Device* device, unsigned* mode) { return answer(device, mode, 0); }
Status nvmlDeviceGetVirtualizationMode(const Device* device, unsigned* mode) { return answer(device, mode, 0); }
Status nvmlDeviceGetMaxPcieLinkGeneration(const Device* device, unsigned* newest) { return answer(device, newest, 3); }
Status nvmlDeviceGetMaxPcieLinkWidth(const Device* device, unsigned* lanes) { return answer(device, lanes, 16); }

// A narrow link is a bad one here, and its count grows between any two readings.
Status nvmlDeviceGetPcieReplayCounter(const Device* device, unsigned* count) {
  static std::atomic<unsigned> replays = 0;
  return answer(device, count, device->card.has(Fault::narrow_link) ? replays += 500 : 0);
}

bool share(const Device* a, const Device* b, Fault setting) {
  return a->card.has(setting) && a->card.number(setting) == b->card.number(setting);
}

Status nvmlDeviceOnSameBoard(const Device* a, const Device* b, int* same) {
  return answer(a, same, share(a, b, Fault::board) ? 1 : 0);
}

Status nvmlDeviceGetTopologyCommonAncestor(const Device* a, const Device* b, unsigned* level) {
  constexpr unsigned kSingle = 10, kHostBridge = 30, kSystem = 50;
  if (share(a, b, Fault::board) || share(a, b, Fault::pcie_switch)) return answer(a, level, kSingle);
  return answer(a, level, a->card.socket() == b->card.socket() ? kHostBridge : kSystem);
}

unsigned nvlinks_of(const Device* device) {
  return device->card.has(Fault::nvswitch) ? 12 : device->card.has(Fault::nvlink) ? 2 : 0;
}

// A card with NVLink has two more ports, which are down.
Status nvmlDeviceGetNvLinkState(const Device* device, unsigned link, unsigned* active) {
  if (nvlinks_of(device) > 0 && link >= nvlinks_of(device) + 2) return kInvalidArgument;
  return answer(device, active, link < nvlinks_of(device) ? 1 : 0, nvlinks_of(device) > 0);
}

Status nvmlDeviceGetNvLinkRemoteDeviceType(const Device* device, unsigned link, unsigned* type) {
  constexpr unsigned kGpu = 0, kSwitch = 2;
  return answer(device, type, device->card.has(Fault::nvswitch) ? kSwitch : kGpu, link < nvlinks_of(device));
}

struct PciInfo {
  char short_address[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char address[32];
};

Status nvmlDeviceGetNvLinkRemotePciInfo_v2(const Device* device, unsigned link, PciInfo* far) {
  const std::optional<std::int64_t> other = device->card.number(Fault::nvlink);
  const unsigned bus = other ? profile().cards.at(*other).pci_bus : 0;
  return answer(device, far, {.bus = bus}, other && link < nvlinks_of(device));
}

struct EventSet {
  std::vector<const Device*> due;
};

struct Event {
  const Device* device;
  Counter type, xid;
  unsigned gpu_instance, compute_instance;
};

constexpr Counter kXidEvents = 0x8;

Status nvmlEventSetCreate(EventSet** set) {
  if (users == 0) return kUninitialized;
  *set = new EventSet;
  return kSuccess;
}

Status nvmlDeviceRegisterEvents(const Device* device, Counter types, EventSet* set) {
  if (types != kXidEvents) return kNotSupported;
  if (device->card.has(Fault::xid)) set->due.push_back(device);
  return kSuccess;
}

Status nvmlEventSetWait_v2(EventSet* set, Event* event, unsigned /*milliseconds*/) {
  if (set->due.empty()) return kTimeout;
  const Device* device = set->due.back();
  set->due.pop_back();
  return answer(device, event, {device, kXidEvents, static_cast<Counter>(*device->card.number(Fault::xid)), ~0U, ~0U});
}

Status nvmlEventSetFree(EventSet* set) {
  delete set;
  return kSuccess;
}

struct Process {
  unsigned pid;
  Counter memory_bytes;
  unsigned gpu_instance, compute_instance;
};

Status list_processes(const Device* device, const std::vector<Process>& running, unsigned* count, Process* list) {
  const unsigned room = *count;
  if (const Status status = answer(device, count, running.size()); status != kSuccess) return status;
  if (room < running.size()) return kInsufficientSize;
  std::ranges::copy(running, list);
  return kSuccess;
}

constexpr Process kOtherJob{1, 100 << 20}, kDisplayServer{2, 1 << 20}, kCompositor{3, 1 << 20}, kBrowser{4, 1 << 20};

Status nvmlDeviceGetComputeRunningProcesses_v3(const Device* device, unsigned* count, Process* list) {
  std::vector<Process> running;
  if (device->card.has(Fault::desktop)) running = {kCompositor, kBrowser};
  if (device->card.has(Fault::busy)) running.push_back(kOtherJob);
  if (device->has_context) running.push_back({static_cast<unsigned>(getpid()), 100 << 20});
  return list_processes(device, running, count, list);
}

Status nvmlDeviceGetGraphicsRunningProcesses_v3(const Device* device, unsigned* count, Process* list) {
  std::vector<Process> running;
  if (device->card.has(Fault::desktop)) running = {kDisplayServer, kCompositor, kBrowser};
  return list_processes(device, running, count, list);
}

}  // namespace

// Some of the newest calls are missing, as they are from older drivers.
const Symbols& nvml_symbols() {
  static const Symbols symbols = {
      GPUBENCH_SYMBOL(nvmlInit_v2),
      GPUBENCH_SYMBOL(nvmlShutdown),
      GPUBENCH_SYMBOL(nvmlSystemGetDriverVersion),
      GPUBENCH_SYMBOL(nvmlDeviceGetHandleByPciBusId_v2),
      GPUBENCH_SYMBOL(nvmlDeviceGetMaxClockInfo),
      GPUBENCH_SYMBOL(nvmlDeviceGetClockInfo),
      GPUBENCH_SYMBOL(nvmlDeviceGetTemperature),
      GPUBENCH_SYMBOL(nvmlDeviceGetTemperatureThreshold),
      GPUBENCH_SYMBOL(nvmlDeviceGetMarginTemperature),
      GPUBENCH_SYMBOL(nvmlDeviceGetFieldValues),
      GPUBENCH_SYMBOL(nvmlDeviceGetCurrentClocksThrottleReasons),
      GPUBENCH_SYMBOL(nvmlDeviceGetPowerUsage),
      GPUBENCH_SYMBOL(nvmlDeviceGetEnforcedPowerLimit),
      GPUBENCH_SYMBOL(nvmlDeviceGetTotalEnergyConsumption),
      GPUBENCH_SYMBOL(nvmlDeviceGetCurrPcieLinkGeneration),
      GPUBENCH_SYMBOL(nvmlDeviceGetCurrPcieLinkWidth),
      GPUBENCH_SYMBOL(nvmlDeviceGetTotalEccErrors),
      GPUBENCH_SYMBOL(nvmlDeviceGetPowerManagementDefaultLimit),
      GPUBENCH_SYMBOL(nvmlDeviceGetDefaultApplicationsClock),
      GPUBENCH_SYMBOL(nvmlDeviceGetApplicationsClock),
      GPUBENCH_SYMBOL(nvmlDeviceGetEccMode),
      GPUBENCH_SYMBOL(nvmlDeviceGetRetiredPages),
      GPUBENCH_SYMBOL(nvmlDeviceGetRetiredPagesPendingStatus),
      GPUBENCH_SYMBOL(nvmlDeviceGetRemappedRows),
      GPUBENCH_SYMBOL(nvmlDeviceGetMemoryInfo),
      GPUBENCH_SYMBOL(nvmlDeviceGetPersistenceMode),
      GPUBENCH_SYMBOL(nvmlDeviceGetComputeMode),
      GPUBENCH_SYMBOL(nvmlDeviceGetVirtualizationMode),
      GPUBENCH_SYMBOL(nvmlDeviceGetMaxPcieLinkGeneration),
      GPUBENCH_SYMBOL(nvmlDeviceGetMaxPcieLinkWidth),
      GPUBENCH_SYMBOL(nvmlDeviceGetPcieReplayCounter),
      GPUBENCH_SYMBOL(nvmlDeviceOnSameBoard),
      GPUBENCH_SYMBOL(nvmlDeviceGetTopologyCommonAncestor),
      GPUBENCH_SYMBOL(nvmlDeviceGetNvLinkState),
      GPUBENCH_SYMBOL(nvmlDeviceGetNvLinkRemoteDeviceType),
      GPUBENCH_SYMBOL(nvmlDeviceGetNvLinkRemotePciInfo_v2),
      GPUBENCH_SYMBOL(nvmlEventSetCreate),
      GPUBENCH_SYMBOL(nvmlDeviceRegisterEvents),
      GPUBENCH_SYMBOL(nvmlEventSetWait_v2),
      GPUBENCH_SYMBOL(nvmlEventSetFree),
      GPUBENCH_SYMBOL(nvmlDeviceGetComputeRunningProcesses_v3),
      GPUBENCH_SYMBOL(nvmlDeviceGetGraphicsRunningProcesses_v3),
  };
  return symbols;
}

}  // namespace gpubench::virtual_gpu
