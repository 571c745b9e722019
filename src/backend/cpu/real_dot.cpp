#include "backend/cpu/real_dot.hpp"

#include <array>

#ifdef __x86_64__
#include "backend/cpu/avx2.hpp"
#endif

namespace gpubench::cpu {
namespace {

// Calls visit(tile, values) on these columns of a row, widened.
template <class Visit>
void for_each_widened(const Matrix& matrix, std::int64_t row, Range columns, const Visit& visit) {
  std::array<float, kTile> values;
  for_each_tile(columns, kTile, [&](Range tile) {
    Reals{const_cast<std::byte*>(matrix.row(row)), matrix.type}.load(tile, values.data());
    visit(tile, values.data());
  });
}

float portable_dot(const Matrix& matrix, std::int64_t row, Range columns, const float* x) {
  float total = 0;
  for_each_widened(matrix, row, columns, [&](Range tile, const float* values) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::int64_t i = 0; i < tile.size(); ++i) sum += values[i] * x[tile.begin + i];
    total += sum;
  });
  return total;
}

void portable_weigh(const Matrix& matrix, std::int64_t count, Range columns, const float* weights, float* out) {
  std::fill(out + columns.begin, out + columns.end, 0.0F);
  for (std::int64_t row = 0; row < count; ++row) {
    for_each_widened(matrix, row, columns, [&, weight = weights[row]](Range tile, const float* values) {
#pragma omp simd
      for (std::int64_t i = 0; i < tile.size(); ++i) out[tile.begin + i] += weight * values[i];
    });
  }
}

#ifdef __x86_64__
constexpr int kVectors = 4;  // Sums in flight, to hide the latency of a multiply-add.
constexpr std::int64_t kStep = 8 * kVectors;

template <DType kType>
GPUBENCH_AVX2 __m256 load_eight(const std::byte* row, std::int64_t column) {
  if constexpr (kType == DType::f32) return _mm256_loadu_ps(reinterpret_cast<const float*>(row) + column);
  const __m128i bits = _mm_loadu_si128(reinterpret_cast<const __m128i*>(row + 2 * column));
  if constexpr (kType == DType::f16) return _mm256_cvtph_ps(bits);
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(bits), 16));
}

template <DType kType>
GPUBENCH_AVX2 void avx2_dots(const Matrix& matrix, Range rows, std::int64_t columns, const float* x, float* out) {
  for (std::int64_t i = 0; i * kStreams < rows.size(); ++i) {
    const Streams chosen = across_streams(rows, i);
    __m256 sums[kStreams] = {};
    for (std::int64_t c = 0; c < columns; c += 8) {
      const __m256 in = _mm256_loadu_ps(x + c);
#pragma GCC unroll 4
      for (int s = 0; s < kStreams; ++s) {
        sums[s] = _mm256_fmadd_ps(load_eight<kType>(matrix.row(chosen[s]), c), in, sums[s]);
      }
    }
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) out[chosen[s] - rows.begin] = sum_of_lanes(sums[s]);
  }
}

template <DType kType>
GPUBENCH_AVX2 void avx2_weigh(const Matrix& matrix, std::int64_t count, std::int64_t columns, const float* weights,
                              float* out) {
  for (std::int64_t c = 0; c < columns; c += kStep) {
    __m256 sums[kVectors] = {};
    for (std::int64_t r = 0; r < count; ++r) {
      const __m256 weight = _mm256_set1_ps(weights[r]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = _mm256_fmadd_ps(load_eight<kType>(matrix.row(r), c + 8 * v), weight, sums[v]);
      }
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) _mm256_storeu_ps(out + c + 8 * v, sums[v]);
  }
}

template <class Body>
void with_real_type(DType type, const Body& body) {
  if (type == DType::f16) return body(std::integral_constant<DType, DType::f16>{});
  if (type == DType::bf16) return body(std::integral_constant<DType, DType::bf16>{});
  body(std::integral_constant<DType, DType::f32>{});
}
#endif

}  // namespace

void dot_rows(const Matrix& matrix, Range rows, const float* x, float* out) {
  Range left{0, matrix.columns};
#ifdef __x86_64__
  if (has_avx2()) {
    left.begin = matrix.columns / kStep * kStep;
    with_real_type(matrix.type, [&](auto type) { avx2_dots<type.value>(matrix, rows, left.begin, x, out); });
  }
#endif
  if (left.size() == 0) return;
  for (std::int64_t i = 0; i < rows.size(); ++i) {
    out[i] = (left.begin > 0 ? out[i] : 0) + portable_dot(matrix, rows.begin + i, left, x);
  }
}

void weigh_rows(const Matrix& matrix, std::int64_t count, const float* weights, float* out) {
  Range left{0, matrix.columns};
#ifdef __x86_64__
  if (has_avx2()) {
    left.begin = matrix.columns / kStep * kStep;
    with_real_type(matrix.type, [&](auto type) { avx2_weigh<type.value>(matrix, count, left.begin, weights, out); });
  }
#endif
  if (left.size() > 0) portable_weigh(matrix, count, left, weights, out);
}

}  // namespace gpubench::cpu
