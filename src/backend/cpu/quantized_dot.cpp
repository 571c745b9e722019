#include "backend/cpu/quantized_dot.hpp"

#include <bit>

#ifdef __x86_64__
#include "backend/cpu/avx2.hpp"
#endif

namespace gpubench::cpu {
namespace {

void quantize_group(const float* values, QuantizedVector::Group& group) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  std::int32_t largest_bits = 0;         // Magnitudes order as their bits do, and so NaN wins.
  for (int i = 0; i < kGroupSize; ++i) {
    largest_bits = std::max(largest_bits, std::bit_cast<std::int32_t>(values[i]) & 0x7FFFFFFF);
  }
  group.scale = std::bit_cast<float>(largest_bits) / 127;
  const float divisor = group.scale == 0 ? 1 : group.scale;
  std::int8_t codes[kGroupSize];
  int sum = 0;
  for (int i = 0; i < kGroupSize; ++i) {
    codes[i] = static_cast<std::int8_t>(std::bit_cast<std::int32_t>(values[i] / divisor + kRounder));
    sum += codes[i];
  }
  std::memcpy(group.codes, codes, sizeof codes);
  group.sum = group.scale * sum;
}

template <DType kType>
float portable_dot(const std::byte* row, const QuantizedVector& x) {
  const auto blocks = static_cast<std::int64_t>(x.groups.size()) / Block<kType>::kGroups;
  float sum = 0;
  for (std::int64_t b = 0; b < blocks; ++b) {
    const Block<kType> block(row, blocks, b);
    for (int g = 0; g < block.kGroups; ++g) {
      const Group weights = block.group(g);
      const QuantizedVector::Group& in = x.groups[b * block.kGroups + g];
      std::int8_t codes[kGroupSize];
      std::memcpy(codes, weights.codes, sizeof codes);
      int low = 0, high = 0;
      for (int i = 0; i < 16; ++i) {
        low += codes[i] * in.codes[i];
        high += codes[16 + i] * in.codes[16 + i];
      }
      sum += in.scale * (weights.scale[0] * low + weights.scale[1] * high) - weights.minimum * in.sum;
    }
  }
  return sum;
}

#ifdef __x86_64__
GPUBENCH_AVX2 __m256i load_32(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }
GPUBENCH_AVX2 __m256i widen_pairs(__m256i shorts) { return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1)); }

// Adds a group's products to the lanes of `sums`, all but the part that its minimum makes.
template <DType kType>
GPUBENCH_AVX2 __m256 add_group(const Group& weights, const QuantizedVector::Group& in, __m256 sums) {
  const __m256i codes =
      _mm256_set_m128i(reinterpret_cast<__m128i>(weights.codes[1]), reinterpret_cast<__m128i>(weights.codes[0]));
  // The instruction wants one side unsigned, so signs move to the other side, which is never -128.
  const __m256i products = Block<kType>::kHasMinimum ? _mm256_maddubs_epi16(codes, load_32(in.codes))
                                                     : _mm256_maddubs_epi16(_mm256_abs_epi8(codes),
                                                                            _mm256_sign_epi8(load_32(in.codes), codes));
  const __m256 scale = kType == DType::q6_k
                           ? _mm256_set_m128(_mm_set1_ps(weights.scale[1]), _mm_set1_ps(weights.scale[0]))
                           : _mm256_set1_ps(weights.scale[0]);
  return _mm256_fmadd_ps(_mm256_cvtepi32_ps(widen_pairs(products)), scale * _mm256_set1_ps(in.scale), sums);
}

// One row's product, as it builds up.
struct Dot {
  const std::byte* row;
  __m256 lanes;
  float minimums;
};

// Planes are not read in the order they lie, which defeats the hardware's prefetcher.
void prefetch_after(const Dot& dot, std::int64_t bytes_done) { __builtin_prefetch(dot.row + bytes_done + 512); }

template <DType kType>
GPUBENCH_AVX2 void add_block(Dot& dot, std::int64_t blocks, std::int64_t b, const QuantizedVector& x) {
  const Block<kType> block(dot.row, blocks, b);
#pragma GCC unroll 8
  for (int g = 0; g < block.kGroups; ++g) {
    if (g % 2 == 0) prefetch_after(dot, b * block.kFormat.bytes + g * block.kFormat.bytes / block.kGroups);
    const Group weights = block.group(g);
    const QuantizedVector::Group& in = x.groups[b * block.kGroups + g];
    dot.lanes = add_group<kType>(weights, in, dot.lanes);
    if constexpr (Block<kType>::kHasMinimum) dot.minimums += weights.minimum * in.sum;
  }
}

// The commonest format, two blocks to a load.
GPUBENCH_AVX2 void add_q4_0_pair(Dot& dot, std::int64_t blocks, std::int64_t pair, const QuantizedVector::Pair& in) {
  const __m256i nibble = _mm256_set1_epi8(15);
  const __m128i four_of_each = _mm_set_epi64x(0x0302030203020302, 0x0100010001000100);
  prefetch_after(dot, 2 * pair * block_format(DType::q4_0).bytes);
  const __m256i bytes = load_32(dot.row + 32 * pair);
  const __m256i low = _mm256_maddubs_epi16(bytes & nibble, load_32(in.low));
  const __m256i high = _mm256_maddubs_epi16(_mm256_srli_epi16(bytes, 4) & nibble, load_32(in.high));
  const __m256i products = _mm256_sub_epi32(widen_pairs(_mm256_add_epi16(low, high)), load_32(in.offset));
  const __m128i two_scales = _mm_cvtsi32_si128(load_unaligned<std::int32_t>(dot.row + 16 * blocks + 4 * pair));
  const __m256 scale = _mm256_cvtph_ps(_mm_shuffle_epi8(two_scales, four_of_each)) * _mm256_load_ps(in.scale);
  dot.lanes = _mm256_fmadd_ps(_mm256_cvtepi32_ps(products), scale, dot.lanes);
}

template <DType kType>
GPUBENCH_AVX2 [[gnu::flatten]] void avx2_dots(const Matrix& matrix, Range rows, const QuantizedVector& x, float* out) {
  const std::int64_t blocks = matrix.columns / Block<kType>::kFormat.weights;
  const std::int64_t pairs = kType == DType::q4_0 ? blocks / 2 : 0;
  for (std::int64_t i = 0; i * kStreams < rows.size(); ++i) {
    const Streams chosen = across_streams(rows, i);
    Dot dots[kStreams];
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) dots[s] = {matrix.row(chosen[s]), _mm256_setzero_ps(), 0};
    for (std::int64_t p = 0; p < pairs; ++p) {
#pragma GCC unroll 4
      for (Dot& dot : dots) add_q4_0_pair(dot, blocks, p, x.pairs[p]);
    }
    for (std::int64_t b = 2 * pairs; b < blocks; ++b) {
#pragma GCC unroll 4
      for (Dot& dot : dots) add_block<kType>(dot, blocks, b, x);
    }
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) out[chosen[s] - rows.begin] = sum_of_lanes(dots[s].lanes) - dots[s].minimums;
  }
}

GPUBENCH_AVX2 void interleave(const QuantizedVector::Group* two, QuantizedVector::Pair& pair) {
  const __m256i first = load_32(two[0].codes), second = load_32(two[1].codes), eight = _mm256_set1_epi8(8);
  const __m256i low = _mm256_permute2x128_si256(first, second, 0x20);
  const __m256i high = _mm256_permute2x128_si256(first, second, 0x31);
  const __m256i offset =
      widen_pairs(_mm256_add_epi16(_mm256_maddubs_epi16(eight, low), _mm256_maddubs_epi16(eight, high)));
  std::memcpy(pair.low, &low, sizeof low);
  std::memcpy(pair.high, &high, sizeof high);
  std::memcpy(pair.offset, &offset, sizeof offset);
  _mm256_store_ps(pair.scale, _mm256_set_m128(_mm_set1_ps(two[1].scale), _mm_set1_ps(two[0].scale)));
}
#endif

}  // namespace

void QuantizedVector::quantize(const float* values, std::int64_t count) {
  groups.resize(count / kGroupSize);
  vectorized([&] {
    for (std::size_t g = 0; g < groups.size(); ++g) quantize_group(values + g * kGroupSize, groups[g]);
  });
#ifdef __x86_64__
  if (!has_avx2()) return;
  pairs.resize(groups.size() / 2);
  for (std::size_t p = 0; p < pairs.size(); ++p) interleave(&groups[2 * p], pairs[p]);
#endif
}

void dot_rows(const Matrix& matrix, Range rows, const QuantizedVector& x, float* out) {
  with_quantized_type(matrix.type, [&](auto type) {
#ifdef __x86_64__
    if (has_avx2()) return avx2_dots<type.value>(matrix, rows, x, out);
#endif
    for (std::int64_t i = 0; i < rows.size(); ++i) out[i] = portable_dot<type.value>(matrix.row(rows.begin + i), x);
  });
}

}  // namespace gpubench::cpu
