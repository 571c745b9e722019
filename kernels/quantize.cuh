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

// Magnitudes order as their bits do, and so NaN wins, which fmaxf would drop.
__device__ inline float largest_magnitude(unsigned bits, int lanes) {
  return __uint_as_float(warp_reduce(
      bits, [](unsigned a, unsigned b) { return max(a, b); }, lanes));
}

__device__ inline float inverse_step(float largest) { return largest > 1e-36F ? __fdividef(127, largest) : 0; }

// A row of a q8_0 cache is its integers, then its scales (gpubench/quantized.hpp).
__device__ inline int q8_0_row_bytes(int columns) { return (columns + columns / 16 + 15) & ~15; }

// Eight of a q8_0 row's values. `column` divides by 8.
__device__ inline RawVec8 fetch_q8_0(const void* cache, std::int64_t row, int columns, int column) {
  const std::uint8_t* bytes = static_cast<const std::uint8_t*>(cache) + row * q8_0_row_bytes(columns);
  const uint2 codes = __ldg(reinterpret_cast<const uint2*>(bytes + column));
  return {{codes.x, codes.y, __ldg(reinterpret_cast<const std::uint16_t*>(bytes + columns) + column / 32), 0}, {}};
}

// Converting an integer is slow, so each byte is dropped into a float's mantissa.
__device__ inline Vec8 widen_q8_0(const RawVec8& raw) {
  Vec8 values;
#pragma unroll
  for (int i = 0; i < kVec8; ++i) {
    const unsigned biased = (i < 4 ? raw.first.x : raw.first.y) ^ 0x80808080U;
    const float code = __uint_as_float(__byte_perm(biased, 0x4B000000U, 0x7440 | i % 4)) - (0x1p23F + 128);
    values.item[i] = code * half_at(raw.first.z);
  }
  return values;
}

// Four neighbouring lanes hold a block of 32.
__device__ inline QuantizedVec8 quantize_vec8(const Vec8& x) {
  unsigned largest_bits = 0;
#pragma unroll
  for (const float value : x.item) largest_bits = max(largest_bits, __float_as_uint(value) & 0x7FFFFFFFU);
  const float largest = largest_magnitude(largest_bits, 4), inverse = inverse_step(largest);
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
