// What every call of the virtual CUDA runtime does first and last.
#pragma once

#include <functional>

#include "tests/virtual_gpu/machine.hpp"

namespace gpubench::virtual_gpu {

// Fails without a driver or a device; otherwise runs `body`. Keeps an error for cudaGetLastError.
cudaError_t driver_call(const std::function<cudaError_t()>& body);
// The same for a call that needs a context on the current device, which a sticky error has destroyed.
cudaError_t device_call(const std::function<cudaError_t(Device&)>& body);
cudaError_t stream_call(cudaStream_t handle, const std::function<cudaError_t(Stream&)>& body);
// For calls that allocate or synchronise: during a capture they fail, and spoil it.
cudaError_t uncapturable_call(const std::function<cudaError_t(Device&)>& body);

}  // namespace gpubench::virtual_gpu
