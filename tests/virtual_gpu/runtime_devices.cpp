// The CUDA runtime: errors, versions and devices.
#include <cuda_runtime_api.h>

#include <utility>

#include "tests/virtual_gpu/runtime_call.hpp"

using namespace gpubench::virtual_gpu;

namespace {

thread_local cudaError_t last_error = cudaSuccess;

struct ErrorText {
  const char* name;
  const char* description;
};

ErrorText text_of(cudaError_t error) {
#define GPUBENCH_ERROR(name, description) \
  case name: return { #name, description  \
    }
  switch (error) {
    GPUBENCH_ERROR(cudaSuccess, "no error");
    GPUBENCH_ERROR(cudaErrorInvalidValue, "invalid argument");
    GPUBENCH_ERROR(cudaErrorMemoryAllocation, "out of memory");
    GPUBENCH_ERROR(cudaErrorInvalidConfiguration, "invalid configuration argument");
    GPUBENCH_ERROR(cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version");
    GPUBENCH_ERROR(cudaErrorNoDevice, "no CUDA-capable device is detected");
    GPUBENCH_ERROR(cudaErrorInvalidDevice, "invalid device ordinal");
    GPUBENCH_ERROR(cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device");
    GPUBENCH_ERROR(cudaErrorECCUncorrectable, "uncorrectable ECC error encountered");
    GPUBENCH_ERROR(cudaErrorPeerAccessUnsupported, "peer access is not supported between these two devices");
    GPUBENCH_ERROR(cudaErrorInvalidResourceHandle, "invalid resource handle");
    GPUBENCH_ERROR(cudaErrorIllegalState, "the operation cannot be performed in the present state");
    GPUBENCH_ERROR(cudaErrorNotReady, "device not ready");
    GPUBENCH_ERROR(cudaErrorIllegalAddress, "an illegal memory access was encountered");
    GPUBENCH_ERROR(cudaErrorLaunchFailure, "unspecified launch failure");
    GPUBENCH_ERROR(cudaErrorSystemDriverMismatch, "system has unsupported display driver / cuda driver combination");
    GPUBENCH_ERROR(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing");
    GPUBENCH_ERROR(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture");
    GPUBENCH_ERROR(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work");
    GPUBENCH_ERROR(cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream");
    GPUBENCH_ERROR(cudaErrorCapturedEvent, "operation not permitted on an event last recorded in a capturing stream");
    default: return {"unrecognized error code", "unrecognized error code"};
  }
#undef GPUBENCH_ERROR
}

cudaError_t start_up() {
  if (profile().has(Fault::no_driver) || profile().has(Fault::old_driver)) return cudaErrorInsufficientDriver;
  if (profile().has(Fault::driver_mismatch)) return cudaErrorSystemDriverMismatch;
  return machine().visible().empty() ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t card_call(int ordinal, const std::function<cudaError_t(const Card&)>& body) {
  return driver_call([&] {
    const std::vector<Device*>& devices = machine().visible();
    return ordinal < 0 || ordinal >= std::ssize(devices) ? cudaErrorInvalidDevice : body(devices[ordinal]->card);
  });
}

}  // namespace

namespace gpubench::virtual_gpu {

cudaError_t driver_call(const std::function<cudaError_t()>& body) {
  const std::scoped_lock lock(machine().mutex);
  cudaError_t error = start_up();
  if (error == cudaSuccess) error = body();
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

cudaError_t device_call(const std::function<cudaError_t(Device&)>& body) {
  return driver_call([&] {
    Device& device = machine().current();
    device.has_context = true;
    return device.sticky_error != cudaSuccess ? device.sticky_error : body(device);
  });
}

cudaError_t stream_call(cudaStream_t handle, const std::function<cudaError_t(Stream&)>& body) {
  return device_call([&](Device& device) {
    const std::shared_ptr<Stream> stream = device.stream(handle);
    if (!stream) return refuse(cudaErrorInvalidResourceHandle, "the stream is not one of the current device's");
    return stream->capture && stream->capture->invalid ? cudaErrorStreamCaptureInvalidated : body(*stream);
  });
}

cudaError_t uncapturable_call(const std::function<cudaError_t(Device&)>& body) {
  return device_call([&](Device& device) {
    for (const auto& stream : device.streams) {
      if (!stream->capture) continue;
      stream->capture->invalid = true;
      return refuse(cudaErrorStreamCaptureUnsupported, "a call allocates or synchronises during a capture");
    }
    return body(device);
  });
}

}  // namespace gpubench::virtual_gpu

cudaError_t cudaGetLastError() {
  const std::scoped_lock lock(machine().mutex);
  const cudaError_t error = std::exchange(last_error, cudaSuccess);
  return error == cudaSuccess && start_up() == cudaSuccess ? machine().current().sticky_error : error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = profile().needs_cuda_12() ? 12090 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = profile().has(Fault::no_driver) ? 0 : profile().has(Fault::old_driver) ? 11040 : 13000;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return driver_call([&] {
    *count = static_cast<int>(machine().visible().size());
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int ordinal) {
  const cudaError_t error = card_call(ordinal, [&](const Card&) {
    machine().select(ordinal);
    return cudaSuccess;
  });
  return error != cudaSuccess ? error : device_call([](Device&) { return cudaSuccess; });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  return card_call(ordinal, [&](const Card& card) {
    *properties = {};
    (card.name + (card.has(Fault::mig) ? " MIG 1g.1gb" : "")).copy(properties->name, sizeof properties->name - 1);
    properties->totalGlobalMem = card.memory_bytes();
    properties->major = card.compute_capability / 10;
    properties->minor = card.compute_capability % 10;
    properties->multiProcessorCount = card.has(Fault::mig) ? 1 : Card::kSms;
    properties->integrated = card.has(Fault::integrated) ? 1 : 0;
    properties->l2CacheSize = Card::kCacheBytes;
    properties->memoryBusWidth = Card::kBusBits;
    properties->pciBusID = card.pci_bus;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  return card_call(ordinal, [&](const Card& card) {
    switch (attribute) {
      case cudaDevAttrClockRate:
      case cudaDevAttrMemoryClockRate: *value = card.reported_clock_mhz() * 1000; return cudaSuccess;
      case cudaDevAttrComputeMode: *value = cudaComputeModeDefault; return cudaSuccess;
      case cudaDevAttrMemoryPoolsSupported: *value = card.compute_capability >= 60 ? 1 : 0; return cudaSuccess;
      default: return refuse(cudaErrorInvalidValue, "this device attribute has no double");
    }
  });
}

cudaError_t cudaDeviceSynchronize() {
  return uncapturable_call([](Device& device) { return machine().wait_for(device); });
}
