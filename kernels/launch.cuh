// The only CUDA syntax that a host compiler cannot read. Tests compile the kernels with g++ and
// tests/virtual_gpu/host_simt.hpp, which defines these two functions in its own way.
#pragma once

#include <cstddef>

#include "kernels/queue.hpp"

#ifdef __CUDACC__
namespace gpubench::kernels {

// The backend checks cudaGetLastError after each op.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), dim3 grid, dim3 block, std::size_t shared_bytes, const Queue& queue,
            Args... args) {
  kernel<<<grid, block, shared_bytes, queue.stream>>>(args...);
}

// The block's `shared_bytes`, 16-byte aligned.
template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ uint4 dynamic_shared_memory[];
  return reinterpret_cast<T*>(dynamic_shared_memory);
}

}  // namespace gpubench::kernels
#endif
