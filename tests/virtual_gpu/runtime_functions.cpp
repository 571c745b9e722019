// The CUDA runtime: how much dynamic shared memory a kernel may ask for.
#include <cuda_runtime_api.h>

#include <map>
#include <tuple>

#include "tests/virtual_gpu/runtime_call.hpp"
#include "tests/virtual_gpu/simt.hpp"

using namespace gpubench::virtual_gpu;

namespace {

// The programming guide's "maximum amount of shared memory per thread block".
int most_shared_bytes(int compute_capability) {
  switch (compute_capability) {
    case 70: return 96 << 10;
    case 75: return 64 << 10;
    case 80: return 163 << 10;
    case 90:
    case 100: return 227 << 10;
    default: return (compute_capability < 70 ? 48 : 99) << 10;
  }
}

// A test may put another card where one was, so the key has its kind too.
int& shared_limit(const Device& device, const void* kernel) {
  static std::map<std::tuple<const Device*, int, const void*>, int> limits;
  return limits.try_emplace({&device, device.card.compute_capability, kernel}, gpubench::simt::kDefaultSharedBytes)
      .first->second;
}

}  // namespace

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return device_call([&](Device& device) {
    *attributes = {};
    attributes->maxDynamicSharedSizeBytes = shared_limit(device, kernel);
    return cudaSuccess;
  });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  return device_call([&](Device& device) {
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
      return refuse(cudaErrorInvalidValue, "this attribute of a kernel has no double");
    }
    if (value < 0 || value > most_shared_bytes(device.card.compute_capability)) {
      return refuse(cudaErrorInvalidValue, "a block of this card cannot have that much shared memory");
    }
    shared_limit(device, kernel) = value;
    return cudaSuccess;
  });
}
