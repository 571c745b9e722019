// Lets a host compiler read a kernel's own source: g++ -x c++ -include host_simt.hpp kernel.cu
// It offers only what every supported card has, and __dp4a, which stops a kernel on a card without it.
#pragma once

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ static
#define __launch_bounds__(...)

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <vector_functions.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "kernels/launch.cuh"
#include "tests/virtual_gpu/host_mma.hpp"
#include "tests/virtual_gpu/simt.hpp"

inline constexpr int warpSize = 32;

namespace gpubench::kernels {

template <class... Params, class... Args>
void launch(void (*kernel)(Params...), dim3 grid, dim3 block, std::size_t shared_bytes, const Queue& queue,
            Args... args) {
  static_assert((sizeof(Params) + ... + 0) <= 4096, "a kernel's parameters may take 4 KiB");
  static_assert((std::is_trivially_copy_constructible_v<Params> && ...), "parameters are copied as bytes");
  simt::Grid work{grid, block, shared_bytes, [=] { kernel(args...); }};
  const auto* address = reinterpret_cast<const void*>(kernel);
  allow_shared_bytes(address, shared_bytes);
  cudaFuncAttributes attributes{};
  if (shared_bytes > simt::kDefaultSharedBytes && cudaFuncGetAttributes(&attributes, address) == cudaSuccess) {
    work.allowed_shared_bytes = attributes.maxDynamicSharedSizeBytes;
  }
  simt::enqueue(std::move(work), queue.stream);
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(simt::dynamic_shared_memory());
}

}  // namespace gpubench::kernels

namespace gpubench::simt {

// `source` counts within the caller's group of `width` lanes. Outside of it, the caller keeps its own value.
template <class T>
T shuffle(unsigned mask, T value, int source, int width) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  const unsigned self = lane();
  bits = exchange(mask, bits, source >= 0 && source < width ? (self & -width) + source : self).value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

inline int lane_in(int width) { return static_cast<int>(lane()) & (width - 1); }

// Conversions on a GPU saturate, and turn NaN into zero.
template <class Integer>
Integer saturate(float value) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(value) ? 0 : static_cast<Integer>(std::clamp<double>(value, Limits::min(), Limits::max()));
}

template <class T, class Operation>
unsigned per_byte(unsigned a, unsigned b, Operation operation) {
  unsigned result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    result |= (operation(static_cast<T>(a >> shift), static_cast<T>(b >> shift)) & 0xFFU) << shift;
  }
  return result;
}

template <class Byte>
unsigned dot_of_bytes(unsigned a, unsigned b, unsigned sum) {
  require_capability(61, "__dp4a");
  for (int shift = 0; shift < 32; shift += 8) sum += static_cast<Byte>(a >> shift) * static_cast<Byte>(b >> shift);
  return sum;
}

// A card's functions may miss the rounded result by 1 or 2 units in the last place, so these always do. Zero, one and
// the other powers of two stay exact.
inline float off_by(unsigned units, float value) {
  const auto bits = std::bit_cast<unsigned>(value);
  return std::isnormal(value) && (bits & 0x7FFFFFU) != 0 ? std::bit_cast<float>(bits ^ units) : value;
}

inline void sine_and_cosine(float angle, float* sine, float* cosine) {
  *sine = off_by(2, sinf(angle));
  *cosine = off_by(2, cosf(angle));
}

inline void sine_and_cosine_of_pi_times(float x, float* sine, float* cosine) {
  const double angle = M_PI * remainder(static_cast<double>(x), 2);
  *sine = off_by(1, static_cast<float>(sin(angle)));
  *cosine = off_by(1, static_cast<float>(cos(angle)));
}

template <class T>
using Same = std::type_identity_t<T>;

}  // namespace gpubench::simt

// Barriers, shuffles and votes.

inline void __syncthreads(int line = __builtin_LINE()) { gpubench::simt::sync_block(line, false); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return gpubench::simt::sync_block(line, vote != 0);
}
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return __syncthreads_count(vote, line) != 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) { return __syncthreads_count(!vote, line) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { gpubench::simt::trap(); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return gpubench::simt::shuffle(mask, value, source & (width - 1), width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  return gpubench::simt::shuffle(mask, value, gpubench::simt::lane_in(width) ^ flip, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return gpubench::simt::shuffle(mask, value, gpubench::simt::lane_in(width) + static_cast<int>(delta), width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return gpubench::simt::shuffle(mask, value, gpubench::simt::lane_in(width) - static_cast<int>(delta), width);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return gpubench::simt::exchange(mask, vote != 0, gpubench::simt::lane()).ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }

// Memory. Threads take turns, so plain arithmetic is atomic.

// clang-format off
template <class T> T __ldg(const T* from) { return *from; }
template <class T> T __ldca(const T* from) { return *from; }
template <class T> T __ldcg(const T* from) { return *from; }
template <class T> T __ldcs(const T* from) { return *from; }
template <class T> T __ldcv(const T* from) { return *from; }
template <class T> void __stcg(T* to, gpubench::simt::Same<T> value) { *to = value; }
template <class T> void __stcs(T* to, gpubench::simt::Same<T> value) { *to = value; }
template <class T> void __stwt(T* to, gpubench::simt::Same<T> value) { *to = value; }
template <class T> void __stwb(T* to, gpubench::simt::Same<T> value) { *to = value; }

template <class T> T atomicExch(T* at, gpubench::simt::Same<T> value) { return std::exchange(*at, value); }
template <class T> T atomicAdd(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, *at + value); }
template <class T> T atomicSub(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, *at - value); }
template <class T> T atomicMin(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, std::min(*at, value)); }
template <class T> T atomicMax(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, std::max(*at, value)); }
template <class T> T atomicAnd(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, *at & value); }
template <class T> T atomicOr(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, *at | value); }
template <class T> T atomicXor(T* at, gpubench::simt::Same<T> value) { return atomicExch(at, *at ^ value); }
// clang-format on
template <class T>
T atomicCAS(T* at, gpubench::simt::Same<T> expected, gpubench::simt::Same<T> value) {
  return atomicExch(at, *at == expected ? value : *at);
}
inline unsigned atomicInc(unsigned* at, unsigned last) { return atomicExch(at, *at >= last ? 0 : *at + 1); }

// Integers.

template <class A, class B>
std::common_type_t<A, B> min(A a, B b) {
  return std::min<std::common_type_t<A, B>>(a, b);
}
template <class A, class B>
std::common_type_t<A, B> max(A a, B b) {
  return std::max<std::common_type_t<A, B>>(a, b);
}
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __popcll(unsigned long long bits) { return std::popcount(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return std::uint64_t{a} * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<__uint128_t>(a) * b >> 64;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) >> (shift & 31);
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const std::uint64_t bytes = std::uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}
inline unsigned __vsub4(unsigned a, unsigned b) {
  return gpubench::simt::per_byte<std::uint8_t>(a, b, [](int x, int y) { return x - y; });
}
inline unsigned __vsubss4(unsigned a, unsigned b) {
  return gpubench::simt::per_byte<std::int8_t>(a, b, [](int x, int y) { return std::clamp(x - y, -128, 127); });
}
inline int __dp4a(int a, int b, int sum) { return gpubench::simt::dot_of_bytes<std::int8_t>(a, b, sum); }
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  return gpubench::simt::dot_of_bytes<std::uint8_t>(a, b, sum);
}

// Real numbers, as far off as the CUDA programming guide allows. The faster and rougher __expf and its kin are left
// out: the C library declares their names but does not export them, so a kernel that uses one does not link.

#define expf(x) gpubench::simt::off_by(2, expf(x))
#define exp2f(x) gpubench::simt::off_by(2, exp2f(x))
#define expm1f(x) gpubench::simt::off_by(1, expm1f(x))
#define logf(x) gpubench::simt::off_by(1, logf(x))
#define log1pf(x) gpubench::simt::off_by(1, log1pf(x))
#define erff(x) gpubench::simt::off_by(2, erff(x))
#define rsqrtf(x) gpubench::simt::off_by(2, static_cast<float>(1 / sqrt(static_cast<double>(x))))
#define sincosf gpubench::simt::sine_and_cosine
#define sincospif gpubench::simt::sine_and_cosine_of_pi_times

// It multiplies by the reciprocal, which is zero beyond 2^126.
inline float __fdividef(float a, float b) { return a * gpubench::simt::off_by(1, (fabsf(b) > 0x1p126F ? 0 : 1) / b); }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __frcp_rn(float a) { return 1 / a; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
inline __half2 __hfma2(const __half2& a, const __half2& b, const __half2& c) {
  gpubench::simt::require_capability(53, "__hfma2");
  return __floats2half2_rn(fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y));
}
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }

inline int __float2int_rn(float value) { return gpubench::simt::saturate<int>(nearbyintf(value)); }
inline int __float2int_rz(float value) { return gpubench::simt::saturate<int>(value); }
inline int __float2int_rd(float value) { return gpubench::simt::saturate<int>(floorf(value)); }
inline float __int2float_rn(int value) { return static_cast<float>(value); }
inline float __uint2float_rn(unsigned value) { return static_cast<float>(value); }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline long long __double_as_longlong(double value) { return std::bit_cast<long long>(value); }
inline double __longlong_as_double(long long bits) { return std::bit_cast<double>(bits); }
