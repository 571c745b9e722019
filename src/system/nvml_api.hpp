// The part of NVML that gpubench calls, declared here because some toolkits ship no nvml.h.
// tests/system/nvml_api_test.cpp holds all of it against the real header, wherever there is one.
#pragma once

namespace gpubench::system::nvml {

using Status = int;
using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;
using Counter = unsigned long long;

inline constexpr Status kSuccess = 0;
inline constexpr Status kInsufficientSize = 7;
inline constexpr Status kDriverNotLoaded = 9;
inline constexpr Status kFunctionNotFound = 13;
inline constexpr Status kGpuIsLost = 15;
inline constexpr Status kVersionMismatch = 18;

inline constexpr unsigned kClockGraphics = 0;
inline constexpr unsigned kClockSm = 1;
inline constexpr unsigned kClockMemory = 2;
inline constexpr unsigned kSensorGpu = 0;
inline constexpr unsigned kThresholdSlowdown = 1;
inline constexpr unsigned kErrorsCorrected = 0;
inline constexpr unsigned kErrorsUncorrected = 1;
inline constexpr unsigned kCounterVolatile = 0;
inline constexpr unsigned kCounterAggregate = 1;
inline constexpr unsigned kRetiredForSingleBits = 0;
inline constexpr unsigned kRetiredForDoubleBit = 1;
inline constexpr unsigned kComputeDefault = 0;
inline constexpr unsigned kComputeProhibited = 2;
inline constexpr unsigned kVirtualGpu = 2;
inline constexpr unsigned kDriverVersionSize = 80;
inline constexpr unsigned kMostNvLinks = 18;
inline constexpr unsigned kRemoteSwitch = 2;
inline constexpr unsigned kTopologyStep = 10, kTopologySystem = 50;  // The levels run from 0, one board, in steps.
inline constexpr unsigned kFieldPowerInstant = 186, kFieldSlowdownTLimit = 194;
inline constexpr unsigned kValueUnsigned = 1, kValueSigned = 5;
inline constexpr Counter kXidEvents = 0x8;

inline constexpr Counter kEventIdle = 0x1;
inline constexpr Counter kEventPowerCap = 0x4;
inline constexpr Counter kEventHardwareSlowdown = 0x8;
inline constexpr Counter kEventSoftwareThermal = 0x20;
inline constexpr Counter kEventHardwareThermal = 0x40;
inline constexpr Counter kEventPowerBrake = 0x80;

struct Temperature {
  unsigned version = sizeof(Temperature) | 1U << 24U;
  unsigned sensor = kSensorGpu;
  int celsius = 0;
};

struct MarginTemperature {
  unsigned version = sizeof(MarginTemperature) | 1U << 24U;
  int celsius = 0;
};

struct FieldValue {
  unsigned field = 0, scope = 0;
  long long timestamp_us = 0, latency_us = 0;
  unsigned type = 0;
  Status status = kFunctionNotFound;
  int value = 0, rest_of_value = 0;  // A union, of which only the 32-bit members are read.
};

struct Process {
  unsigned pid = 0;
  Counter memory_bytes = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};

struct Memory {
  Counter total = 0, free = 0, used = 0;
};

struct PciInfo {
  char short_address[16] = {};
  unsigned domain = 0, bus = 0, device = 0, device_id = 0, subsystem_id = 0;
  char address[32] = {};
};

struct Event {
  Device device = nullptr;
  Counter type = 0, xid = 0;
  unsigned gpu_instance = 0, compute_instance = 0;
};

// One line here loads a call and has it checked. Names are the library's symbols; enums pass as unsigned.
#define GPUBENCH_NVML_CALLS(CALL)                                                     \
  CALL(nvmlInit_v2, void)                                                             \
  CALL(nvmlShutdown, void)                                                            \
  CALL(nvmlSystemGetDriverVersion, char*, unsigned)                                   \
  CALL(nvmlDeviceGetHandleByPciBusId_v2, const char*, Device*)                        \
  CALL(nvmlDeviceGetClockInfo, Device, unsigned, unsigned*)                           \
  CALL(nvmlDeviceGetMaxClockInfo, Device, unsigned, unsigned*)                        \
  CALL(nvmlDeviceGetTemperatureV, Device, Temperature*)                               \
  CALL(nvmlDeviceGetTemperature, Device, unsigned, unsigned*)                         \
  CALL(nvmlDeviceGetTemperatureThreshold, Device, unsigned, unsigned*)                \
  CALL(nvmlDeviceGetMarginTemperature, Device, MarginTemperature*)                    \
  CALL(nvmlDeviceGetFieldValues, Device, int, FieldValue*)                            \
  CALL(nvmlDeviceGetCurrentClocksEventReasons, Device, Counter*)                      \
  CALL(nvmlDeviceGetCurrentClocksThrottleReasons, Device, Counter*)                   \
  CALL(nvmlDeviceGetPowerUsage, Device, unsigned*)                                    \
  CALL(nvmlDeviceGetEnforcedPowerLimit, Device, unsigned*)                            \
  CALL(nvmlDeviceGetTotalEnergyConsumption, Device, Counter*)                         \
  CALL(nvmlDeviceGetCurrPcieLinkGeneration, Device, unsigned*)                        \
  CALL(nvmlDeviceGetCurrPcieLinkWidth, Device, unsigned*)                             \
  CALL(nvmlDeviceGetTotalEccErrors, Device, unsigned, unsigned, Counter*)             \
  CALL(nvmlDeviceGetPowerManagementDefaultLimit, Device, unsigned*)                   \
  CALL(nvmlDeviceGetApplicationsClock, Device, unsigned, unsigned*)                   \
  CALL(nvmlDeviceGetDefaultApplicationsClock, Device, unsigned, unsigned*)            \
  CALL(nvmlDeviceGetEccMode, Device, unsigned*, unsigned*)                            \
  CALL(nvmlDeviceGetRetiredPages, Device, unsigned, unsigned*, Counter*)              \
  CALL(nvmlDeviceGetRetiredPagesPendingStatus, Device, unsigned*)                     \
  CALL(nvmlDeviceGetRemappedRows, Device, unsigned*, unsigned*, unsigned*, unsigned*) \
  CALL(nvmlDeviceGetMemoryInfo, Device, Memory*)                                      \
  CALL(nvmlDeviceGetPersistenceMode, Device, unsigned*)                               \
  CALL(nvmlDeviceGetComputeMode, Device, unsigned*)                                   \
  CALL(nvmlDeviceGetVirtualizationMode, Device, unsigned*)                            \
  CALL(nvmlDeviceGetMaxPcieLinkGeneration, Device, unsigned*)                         \
  CALL(nvmlDeviceGetGpuMaxPcieLinkGeneration, Device, unsigned*)                      \
  CALL(nvmlDeviceGetMaxPcieLinkWidth, Device, unsigned*)                              \
  CALL(nvmlDeviceGetPcieReplayCounter, Device, unsigned*)                             \
  CALL(nvmlDeviceGetTopologyCommonAncestor, Device, Device, unsigned*)                \
  CALL(nvmlDeviceOnSameBoard, Device, Device, int*)                                   \
  CALL(nvmlDeviceGetNvLinkState, Device, unsigned, unsigned*)                         \
  CALL(nvmlDeviceGetNvLinkRemoteDeviceType, Device, unsigned, unsigned*)              \
  CALL(nvmlDeviceGetNvLinkRemotePciInfo_v2, Device, unsigned, PciInfo*)               \
  CALL(nvmlEventSetCreate, EventSet*)                                                 \
  CALL(nvmlDeviceRegisterEvents, Device, Counter, EventSet)                           \
  CALL(nvmlEventSetWait_v2, EventSet, Event*, unsigned)                               \
  CALL(nvmlEventSetFree, EventSet)                                                    \
  CALL(nvmlDeviceGetGraphicsRunningProcesses_v3, Device, unsigned*, Process*)         \
  CALL(nvmlDeviceGetGraphicsRunningProcesses_v2, Device, unsigned*, Process*)         \
  CALL(nvmlDeviceGetComputeRunningProcesses_v3, Device, unsigned*, Process*)          \
  CALL(nvmlDeviceGetComputeRunningProcesses_v2, Device, unsigned*, Process*)

// A call that the installed driver lacks is null.
struct Api {
#define GPUBENCH_NVML_MEMBER(name, ...) Status (*name)(__VA_ARGS__) = nullptr;
  GPUBENCH_NVML_CALLS(GPUBENCH_NVML_MEMBER)
#undef GPUBENCH_NVML_MEMBER
};

template <class... Params, class... Args>
Status call(Status (*function)(Params...), Args... args) {
  return function != nullptr ? function(args...) : kFunctionNotFound;
}

}  // namespace gpubench::system::nvml
