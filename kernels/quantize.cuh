// Activations as int8 in blocks of 32, as Numerics::int8_block describes (gpubench/ops.hpp).
#pragma once

#include "kernels/array.cuh"
#include "kernels/reduce.cuh"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 610
#define GPUBENCH_DP4A 1
#else
#define GPUBENCH_DP4A 0
#endif

namespace gpubench::kernels {

// Adding this to a float below 2^22 rounds it to an integer, which is left in the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

struct QuantizedVec8 {
  Vec8 q;  // Integers from -127 to 127.
  float d;
};

// Four neighbouring lanes hold a block of 32.
__device__ inline QuantizedVec8 quantize_vec8(const Vec8& x) {
  unsigned largest_bits = 0;  // Magnitudes order as their bits do, and so NaN wins, which fmaxf would drop.
#pragma unroll
  for (const float value : x.item) largest_bits = max(largest_bits, __float_as_uint(value) & 0x7FFFFFFFU);
  const float largest = __uint_as_float(warp_reduce(
      largest_bits, [](unsigned a, unsigned b) { return max(a, b); }, 4));
  const float inverse = largest > 1e-36F ? __fdividef(127, largest) : 0;
  QuantizedVec8 result{{}, largest * (1.0F / 127)};
#pragma unroll
  for (int i = 0; i < kVec8; ++i) result.q.item[i] = fmaf(x.item[i], inverse, kRounder) - kRounder;
  return result;
}

__device__ inline uint2 bytes_of(const QuantizedVec8& block) {
  const auto byte = [&](int i) { return (__float_as_uint(block.q.item[i] + kRounder) & 0xFFU) << (i % 4 * 8); };
  return {byte(0) | byte(1) | byte(2) | byte(3), byte(4) | byte(5) | byte(6) | byte(7)};
}

__device__ inline float sum_of(const Vec8& values) {
  float sum = 0;
#pragma unroll
  for (const float value : values.item) sum += value;
  return sum;
}

}  // namespace gpubench::kernels
