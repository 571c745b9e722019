// Finishes a reduction over blocks in the launch that began it, with no block waiting for another.
#pragma once

namespace gpubench::kernels {

// True in the last of `blocks` blocks to call, which then sees all that the others wrote before calling. Every
// thread must call. `arrived` starts as zero, and is zero again afterwards.
__device__ inline bool is_last_block(unsigned* arrived, unsigned blocks) {
  __threadfence();
  __syncthreads();
  const bool last = __syncthreads_or(threadIdx.x == 0 && atomicInc(arrived, blocks - 1) == blocks - 1) != 0;
  __threadfence();
  return last;
}

}  // namespace gpubench::kernels
