#include "backend/cpu/reals.hpp"

#include <bit>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpubench::cpu {
namespace {

#ifdef __x86_64__
GPUBENCH_AVX2 void widen_with_f16c(const Half* from, std::int64_t count, float* to) {
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
  for (; i < count; ++i) to[i] = from[i];
}

GPUBENCH_AVX2 void round_with_f16c(const float* from, std::int64_t count, Half* to) {
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i), halves);
  }
  for (; i < count; ++i) to[i] = static_cast<Half>(from[i]);
}
#endif

void widen_f16(const Half* from, std::int64_t count, float* to) {
#ifdef __x86_64__
  if (has_avx2()) return widen_with_f16c(from, count, to);
#endif
  for (std::int64_t i = 0; i < count; ++i) to[i] = from[i];
}

void round_f16(const float* from, std::int64_t count, Half* to) {
#ifdef __x86_64__
  if (has_avx2()) return round_with_f16c(from, count, to);
#endif
  for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<Half>(from[i]);
}

void widen_bf16(const std::uint16_t* from, std::int64_t count, float* to) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) to[i] = std::bit_cast<float>(std::uint32_t{from[i]} << 16);
  });
}

void round_bf16(const float* from, std::int64_t count, std::uint16_t* to) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      const auto bits = std::bit_cast<std::uint32_t>(from[i]);
      const std::uint32_t nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
      const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;  // Rounding could carry it to zero or infinity.
      to[i] = static_cast<std::uint16_t>(is_nan ? 0x7FC0 : nearest_even);
    }
  });
}

bool holds_floats(Reals reals) { return reals && reals.type == DType::f32; }

float* at_least(std::vector<float>& buffer, std::int64_t count) {
  buffer.resize(std::max<std::size_t>(buffer.size(), count));
  return buffer.data();
}

}  // namespace

void Reals::load(Range range, float* to) const {
  const std::byte* from = data + range.begin * size_of(type);
  if (type == DType::f16) return widen_f16(reinterpret_cast<const Half*>(from), range.size(), to);
  if (type == DType::bf16) return widen_bf16(reinterpret_cast<const std::uint16_t*>(from), range.size(), to);
  std::memcpy(to, from, range.size() * sizeof(float));
}

void Reals::store(Range range, const float* from) const {
  std::byte* to = data + range.begin * size_of(type);
  if (type == DType::f16) return round_f16(from, range.size(), reinterpret_cast<Half*>(to));
  if (type == DType::bf16) return round_bf16(from, range.size(), reinterpret_cast<std::uint16_t*>(to));
  std::memcpy(to, from, range.size() * sizeof(float));
}

const float* Reader::read(Range range) {
  if (holds_floats(source_)) return reinterpret_cast<const float*>(source_.data) + range.begin;
  float* values = at_least(widened_, range.size());
  if (source_) source_.load(range, values);
  return values;
}

float* Writer::open(Range range) {
  range_ = range;
  if (holds_floats(target_)) return reinterpret_cast<float*>(target_.data) + range.begin;
  return at_least(unrounded_, range.size());
}

void Writer::commit() {
  if (target_ && !holds_floats(target_)) target_.store(range_, unrounded_.data());
}

}  // namespace gpubench::cpu
