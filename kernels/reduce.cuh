// Reductions in a fixed order, so that results repeat bit for bit. Every thread must call, and gets the result.
#pragma once

namespace gpubench::kernels {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Over each aligned group of `lanes` lanes, a power of two.
template <class T, class Combine = Sum>
__device__ T warp_reduce(T value, Combine combine = {}, int lanes = kWarpSize) {
  for (int step = lanes / 2; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(kWholeWarp, value, step));
  return value;
}

// Over a one-dimensional block of whole warps.
template <class T, class Combine = Sum>
__device__ T block_reduce(T value, Combine combine = {}) {
  __shared__ T per_warp[kWarpSize];
  value = warp_reduce(value, combine);
  __syncthreads();  // An earlier call may still be reading per_warp.
  if (threadIdx.x % kWarpSize == 0) per_warp[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  value = per_warp[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarpSize; ++warp) value = combine(value, per_warp[warp]);
  return value;
}

}  // namespace gpubench::kernels
