// Checked calls into the CUDA runtime, and owners of what it hands out.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "backend/common/plan.hpp"

namespace gpubench::cuda {

using common::PlanRefused;

// "an illegal memory access was encountered (cudaErrorIllegalAddress, 700)"
std::string describe(cudaError_t status);

// Throws Unsupported if memory ran out, and DeviceFault for any other failure.
void check(cudaError_t status, std::string_view call);

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* resource) const {
    kRelease(resource);  // It can fail only after a fault that has been reported already.
  }
};
template <class Handle, auto kRelease>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = Owner<std::byte*, cudaFree>;
using PinnedMemory = Owner<std::byte*, cudaFreeHost>;

Stream make_stream();  // It does not wait for the default stream.
Event make_event(unsigned flags = cudaEventDefault);
// Null for no bytes. They throw Unsupported, with the size, if it is refused.
DeviceMemory allocate_on_device(std::int64_t bytes);
PinnedMemory allocate_pinned(std::int64_t bytes);

// Waits for the later event.
double seconds_between(const Event& earlier, const Event& later);

}  // namespace gpubench::cuda
