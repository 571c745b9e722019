// The only CUDA syntax that a host compiler cannot read. Tests compile the kernels with g++ and
// tests/virtual_gpu/host_simt.hpp, which defines `launch` and `dynamic_shared` in its own way.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "kernels/queue.hpp"

namespace gpubench::kernels {

// Over 48 KiB, a kernel must opt in on each card. The limit only rises, as a graph may hold a larger launch. If the
// card has too little, the launch fails.
inline void allow_shared_bytes(const void* kernel, std::size_t bytes) {
  if (bytes <= 48 << 10) return;
  cudaFuncAttributes attributes{};
  if (cudaFuncGetAttributes(&attributes, kernel) != cudaSuccess) return;
  if (static_cast<int>(bytes) <= attributes.maxDynamicSharedSizeBytes) return;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes));
}

// A grid that is `width` blocks wide, and whose y loops over rows.
inline dim3 grid_over_rows(const Queue& queue, std::int64_t width, std::int64_t rows, int blocks_per_sm) {
  const auto x = static_cast<unsigned>(width);
  return {x, std::max(queue.blocks_for(rows * width, 1, blocks_per_sm) / x, 1U)};
}

#ifdef __CUDACC__
// The backend checks cudaGetLastError after each op.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), dim3 grid, dim3 block, std::size_t shared_bytes, const Queue& queue,
            Args... args) {
  allow_shared_bytes(reinterpret_cast<const void*>(kernel), shared_bytes);
  kernel<<<grid, block, shared_bytes, queue.stream>>>(args...);
}

// The block's `shared_bytes`, 16-byte aligned.
template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ uint4 dynamic_shared_memory[];
  return reinterpret_cast<T*>(dynamic_shared_memory);
}
#endif

}  // namespace gpubench::kernels
