// Reading and writing an Array of a real type, one value or eight at a time.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/values.cuh"

namespace gpubench::kernels {

inline constexpr int kVec8 = 8;
using Vec8 = Pack<float, kVec8>;

__device__ inline float sigmoid(float x) { return __fdividef(1, 1 + expf(-x)); }
__device__ inline float silu(float x) { return __fdividef(x, 1 + expf(-x)); }
__device__ inline float normal_cdf(float x) { return 0.5F + 0.5F * erff(x * 0.70710678F); }
__device__ inline float gelu(float x) { return x * normal_cdf(x); }

// The low 16 bits of `bits`, as fp16.
__device__ inline float half_at(std::uint32_t bits) {
  return __half2float(__ushort_as_half(static_cast<unsigned short>(bits)));
}

// The four values that these words hold in a 16-bit type.
__device__ inline float4 widen_quad(std::uint32_t a, std::uint32_t b, DType type) {
  if (type == DType::f16) return {half_at(a), half_at(a >> 16), half_at(b), half_at(b >> 16)};
  return {__uint_as_float(a << 16), __uint_as_float(a & 0xFFFF0000U), __uint_as_float(b << 16),
          __uint_as_float(b & 0xFFFF0000U)};
}

__device__ inline float4 as_floats(uint4 bits) {
  return {__uint_as_float(bits.x), __uint_as_float(bits.y), __uint_as_float(bits.z), __uint_as_float(bits.w)};
}

// Eight values as they were loaded. A warp stalls where it first uses a load, so fetching several of these
// before widening any keeps them all in flight.
struct RawVec8 {
  uint4 first, second;  // 16-bit types fill only the first.
};

// `index` divides by 8.
__device__ inline RawVec8 fetch_vec8(Array from, std::int64_t index) {
  const auto* packs = static_cast<const uint4*>(from.data);
  const auto pack = static_cast<std::uint64_t>(index) / kVec8;
  if (from.type == DType::f32) return {__ldg(packs + 2 * pack), __ldg(packs + 2 * pack + 1)};
  return {__ldg(packs + pack), {}};
}

__device__ inline Vec8 join_quads(float4 a, float4 b) { return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}}; }

__device__ inline Vec8 widen(const RawVec8& raw, DType type) {
  if (type == DType::f32) return join_quads(as_floats(raw.first), as_floats(raw.second));
  return join_quads(widen_quad(raw.first.x, raw.first.y, type), widen_quad(raw.first.z, raw.first.w, type));
}

__device__ inline float load_real(Array from, std::int64_t index) {
  if (from.type == DType::f32) return static_cast<const float*>(from.data)[index];
  return widen_quad(static_cast<const std::uint16_t*>(from.data)[index], 0, from.type).x;
}

__device__ inline void store_real(Array to, std::int64_t index, float value) {
  if (to.type == DType::f32) {
    static_cast<float*>(to.data)[index] = value;
  } else if (to.type == DType::f16) {
    static_cast<__half*>(to.data)[index] = from_float<__half>(value);
  } else {
    static_cast<__nv_bfloat16*>(to.data)[index] = from_float<__nv_bfloat16>(value);
  }
}

// At any index. Values beyond the `left` that remain in the row are zero.
__device__ inline Vec8 load_vec8(Array from, std::int64_t index, std::int64_t left) {
  if (index % kVec8 == 0 && left >= kVec8) return widen(fetch_vec8(from, index), from.type);
  Vec8 values;
#pragma unroll
  for (int i = 0; i < kVec8; ++i) values.item[i] = i < left ? load_real(from, index + i) : 0;
  return values;
}

template <class T>
__device__ void store_whole_vec8(void* to, std::int64_t index, const Vec8& values) {
  Pack<T, kVec8> pack;
#pragma unroll
  for (int i = 0; i < kVec8; ++i) pack.item[i] = from_float<T>(values.item[i]);
  static_cast<Pack<T, kVec8>*>(to)[static_cast<std::uint64_t>(index) / kVec8] = pack;
}

// `index` divides by 8.
__device__ inline void store_vec8(Array to, std::int64_t index, const Vec8& values) {
  if (to.type == DType::f32) return store_whole_vec8<float>(to.data, index, values);
  if (to.type == DType::f16) return store_whole_vec8<__half>(to.data, index, values);
  store_whole_vec8<__nv_bfloat16>(to.data, index, values);
}

// At any index, and no more than the `left` values that remain in the row.
__device__ inline void store_vec8(Array to, std::int64_t index, std::int64_t left, const Vec8& values) {
  if (index % kVec8 == 0 && left >= kVec8) return store_vec8(to, index, values);
#pragma unroll
  for (int i = 0; i < kVec8; ++i) {
    if (i < left) store_real(to, index + i, values.item[i]);
  }
}

}  // namespace gpubench::kernels
