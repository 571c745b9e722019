#include "system/nvml_api.hpp"

#include <gtest/gtest.h>

#if __has_include(<nvml.h>)
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>

// Old drivers have only the deprecated calls, and the header shows the versioned ones only on request.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace gpubench::system::nvml {
namespace {

// How a type of the real header is spelled in ours.
template <class T>
struct Ours {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(unsigned), unsigned, T>;
};
template <class T>
struct Ours<T*> {
  using Type = typename Ours<T>::Type*;
};
#define SPELLED(real, ours) \
  template <>               \
  struct Ours<real> {       \
    using Type = ours;      \
  }
SPELLED(nvmlDevice_t, Device);
SPELLED(nvmlTemperature_t, Temperature);
SPELLED(nvmlMarginTemperature_t, MarginTemperature);
SPELLED(nvmlFieldValue_t, FieldValue);
SPELLED(nvmlProcessInfo_t, Process);
SPELLED(nvmlMemory_t, Memory);
SPELLED(nvmlPciInfo_t, PciInfo);
SPELLED(nvmlEventSet_t, EventSet);
SPELLED(nvmlEventData_t, Event);
template <class... Params>
struct Ours<nvmlReturn_t(Params...)> {
  using Type = Status(typename Ours<Params>::Type...);
};

TEST(NvmlApi, CallsMatchTheRealHeader) {
#define CHECK_CALL(name, ...) \
  EXPECT_TRUE((std::is_same_v<Ours<decltype(::name)>::Type*, decltype(Api::name)>)) << #name;
  GPUBENCH_NVML_CALLS(CHECK_CALL)
}

TEST(NvmlApi, StructsMatchTheRealHeader) {
  EXPECT_EQ(sizeof(Status), sizeof(nvmlReturn_t));
  EXPECT_EQ(Temperature{}.version, nvmlTemperature_v1);
  EXPECT_EQ(offsetof(Temperature, sensor), offsetof(nvmlTemperature_t, sensorType));
  EXPECT_EQ(offsetof(Temperature, celsius), offsetof(nvmlTemperature_t, temperature));
  EXPECT_EQ(MarginTemperature{}.version, nvmlMarginTemperature_v1);
  EXPECT_EQ(offsetof(MarginTemperature, celsius), offsetof(nvmlMarginTemperature_t, marginTemperature));
  EXPECT_EQ(sizeof(FieldValue), sizeof(nvmlFieldValue_t));
  EXPECT_EQ(offsetof(FieldValue, type), offsetof(nvmlFieldValue_t, valueType));
  EXPECT_EQ(offsetof(FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(offsetof(FieldValue, value), offsetof(nvmlFieldValue_t, value));
  EXPECT_EQ(sizeof(Process), sizeof(nvmlProcessInfo_t));
  EXPECT_EQ(offsetof(Process, memory_bytes), offsetof(nvmlProcessInfo_t, usedGpuMemory));
  EXPECT_EQ(sizeof(Memory), sizeof(nvmlMemory_t));
  EXPECT_EQ(offsetof(Memory, used), offsetof(nvmlMemory_t, used));
  EXPECT_EQ(sizeof(PciInfo), sizeof(nvmlPciInfo_t));
  EXPECT_EQ(offsetof(PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(sizeof(Event), sizeof(nvmlEventData_t));
  EXPECT_EQ(offsetof(Event, xid), offsetof(nvmlEventData_t, eventData));
}

TEST(NvmlApi, ConstantsMatchTheRealHeader) {
  EXPECT_EQ(kSuccess, NVML_SUCCESS);
  EXPECT_EQ(kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_EQ(kDriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED);
  EXPECT_EQ(kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);
  EXPECT_EQ(kGpuIsLost, NVML_ERROR_GPU_IS_LOST);
  EXPECT_EQ(kVersionMismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  EXPECT_EQ(kClockSm, NVML_CLOCK_SM);
  EXPECT_EQ(kClockMemory, NVML_CLOCK_MEM);
  EXPECT_EQ(kSensorGpu, NVML_TEMPERATURE_GPU);
  EXPECT_EQ(kThresholdSlowdown, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN);
  EXPECT_EQ(kFieldPowerInstant, unsigned{NVML_FI_DEV_POWER_INSTANT});
  EXPECT_EQ(kFieldSlowdownTLimit, unsigned{NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT});
  EXPECT_EQ(kValueUnsigned, NVML_VALUE_TYPE_UNSIGNED_INT);
  EXPECT_EQ(kValueSigned, NVML_VALUE_TYPE_SIGNED_INT);
  EXPECT_EQ(kErrorsUncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
  EXPECT_EQ(kCounterVolatile, NVML_VOLATILE_ECC);
  EXPECT_EQ(kClockGraphics, NVML_CLOCK_GRAPHICS);
  EXPECT_EQ(kErrorsCorrected, NVML_MEMORY_ERROR_TYPE_CORRECTED);
  EXPECT_EQ(kCounterAggregate, NVML_AGGREGATE_ECC);
  EXPECT_EQ(kRetiredForSingleBits, NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS);
  EXPECT_EQ(kRetiredForDoubleBit, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR);
  EXPECT_EQ(kComputeDefault, NVML_COMPUTEMODE_DEFAULT);
  EXPECT_EQ(kComputeProhibited, NVML_COMPUTEMODE_PROHIBITED);
  EXPECT_EQ(kVirtualGpu, NVML_GPU_VIRTUALIZATION_MODE_VGPU);
  EXPECT_EQ(kMostNvLinks, unsigned{NVML_NVLINK_MAX_LINKS});
  EXPECT_EQ(kRemoteSwitch, NVML_NVLINK_DEVICE_TYPE_SWITCH);
  EXPECT_EQ(kTopologyStep, NVML_TOPOLOGY_SINGLE);
  EXPECT_EQ(kTopologyStep * 3, NVML_TOPOLOGY_HOSTBRIDGE);
  EXPECT_EQ(kTopologySystem, NVML_TOPOLOGY_SYSTEM);
  EXPECT_EQ(kXidEvents, Counter{nvmlEventTypeXidCriticalError});
  EXPECT_EQ(kDriverVersionSize, unsigned{NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE});
  EXPECT_EQ(kEventIdle, Counter{nvmlClocksEventReasonGpuIdle});
  EXPECT_EQ(kEventPowerCap, Counter{nvmlClocksEventReasonSwPowerCap});
  EXPECT_EQ(kEventHardwareSlowdown, Counter{nvmlClocksThrottleReasonHwSlowdown});
  EXPECT_EQ(kEventSoftwareThermal, Counter{nvmlClocksEventReasonSwThermalSlowdown});
  EXPECT_EQ(kEventHardwareThermal, Counter{nvmlClocksThrottleReasonHwThermalSlowdown});
  EXPECT_EQ(kEventPowerBrake, Counter{nvmlClocksThrottleReasonHwPowerBrakeSlowdown});
}

}  // namespace
}  // namespace gpubench::system::nvml
#else
TEST(NvmlApi, MatchesTheRealHeader) { GTEST_SKIP() << "this toolkit has no nvml.h; the conda toolchain checks it"; }
#endif
