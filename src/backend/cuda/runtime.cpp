#include "backend/cuda/runtime.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "io/units.hpp"

namespace gpubench::cuda {
namespace {

std::string_view advice_for(cudaError_t status) {
  switch (status) {
    case cudaErrorECCUncorrectable:
      return "; the card's memory is faulty: see `nvidia-smi -q -d ECC,ROW_REMAPPER,PAGE_RETIREMENT`";
    case cudaErrorNvlinkUncorrectable: return "; an NVLink is faulty: see `nvidia-smi nvlink -e`";
    case cudaErrorLaunchTimeout:
      return "; this card drives a display, whose watchdog ends long kernels: use a smaller size, or stop the display";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorLaunchFailure:
      return "; if this happens at the same place each time, it is a fault in gpubench or a library rather than in "
             "the card";
    default: return "";
  }
}

}  // namespace

std::string describe(cudaError_t status) {
  return fmt::format("{} ({}, {})", cudaGetErrorString(status), cudaGetErrorName(status), static_cast<int>(status));
}

void check(cudaError_t status, std::string_view call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report this failure as its own.
  if (status == cudaErrorMemoryAllocation) {
    throw Unsupported(fmt::format("out of memory in {}; try a smaller size, or stop other users of the memory", call),
                      Cause::out_of_memory);
  }
  const std::string message = fmt::format("{} failed: {}{}", call, describe(status), advice_for(status));
  if (status == cudaErrorECCUncorrectable || status == cudaErrorNvlinkUncorrectable) throw HardwareFault(message);
  throw DeviceFault(message);
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return Stream(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return Event(event);
}

DeviceMemory allocate_on_device(std::int64_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) check(cudaMalloc(&memory, bytes), fmt::format("cudaMalloc of {}", io::human_bytes(bytes)));
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(std::int64_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) check(cudaMallocHost(&memory, bytes), fmt::format("cudaMallocHost of {}", io::human_bytes(bytes)));
  return PinnedMemory(static_cast<std::byte*>(memory));
}

double seconds_between(const Event& earlier, const Event& later) {
  check(cudaEventSynchronize(later.get()), "cudaEventSynchronize");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, earlier.get(), later.get()), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace gpubench::cuda
