// The processor's fused multiply-add units alone.

#include "backend/cpu/lowering.hpp"
#include "gpubench/errors.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpubench::cpu {

#ifdef __x86_64__
namespace {

constexpr int kSide = LoopUnit::kTile;
constexpr int kRows = 4;  // Of two vectors each: eight sums in flight keep two units of four cycles busy.

// Written out, or the compiler would take the unchanging product out of the loop.
GPUBENCH_AVX2 inline __m256 fused(__m256 a, __m256 b, __m256 sum) { return _mm256_fmadd_ps(a, b, sum); }
GPUBENCH_AVX2 inline __m256d fused(__m256d a, __m256d b, __m256d sum) { return _mm256_fmadd_pd(a, b, sum); }

struct Block {
  const std::int8_t *a, *b;  // Their first rows for this block.
  std::int32_t* out;
  int depth, repeats, start;
};

template <class Real>
GPUBENCH_AVX2 void multiply_block(const Block& block) {
  using Vector [[gnu::vector_size(32)]] = Real;
  constexpr int kPerVector = 32 / sizeof(Real);
  Vector sums[kRows][2];
  for (auto& row : sums) row[0] = row[1] = Vector{} + static_cast<Real>(block.start);
  for (int k = 0; k < block.depth; ++k) {
    Vector a[kRows], b[2];
    for (int row = 0; row < kRows; ++row) a[row] = Vector{} + static_cast<Real>(block.a[row * block.depth + k]);
    for (int n = 0; n < 2 * kPerVector; ++n) b[n / kPerVector][n % kPerVector] = block.b[n * block.depth + k];
    for (int repeat = 0; repeat < block.repeats; ++repeat) {
#pragma GCC unroll 8
      for (int i = 0; i < 2 * kRows; ++i) sums[i / 2][i % 2] = fused(a[i / 2], b[i % 2], sums[i / 2][i % 2]);
    }
  }
  for (int row = 0; row < kRows; ++row) {
    for (int n = 0; n < 2 * kPerVector; ++n) {
      block.out[row * kSide + n] = static_cast<std::int32_t>(sums[row][n / kPerVector][n % kPerVector]);
    }
  }
}

template <class Real>
Step product_loop(const Context& context, const ProductLoop& op) {
  constexpr int kColumns = 64 / sizeof(Real);
  const auto* a = context.data<const std::int8_t>(op.a);
  const auto* b = context.data<const std::int8_t>(op.b);
  auto* out = context.data<std::int32_t>(op.out);
  const auto run_tiles = [=, depth = op.unit.depth(), repeats = op.repeats](int /*part*/, Range tiles) {
    for (std::int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      for (int m = 0; m < kSide; m += kRows) {
        for (int n = 0; n < kSide; n += kColumns) {
          multiply_block<Real>({a + m * depth, b + n * depth, out + (tile * kSide + m) * kSide + n, depth, repeats,
                                static_cast<int>(tile % LoopUnit::kStarts)});
        }
      }
    }
  };
  return {[run_tiles, tiles = context[op.out].shape[0]](std::byte*) { split_over_threads(tiles, 1, run_tiles); },
          "256-bit FMA"};
}

}  // namespace
#endif

Step lower([[maybe_unused]] const Context& context, [[maybe_unused]] const ProductLoop& op) {
#ifdef __x86_64__
  if (has_avx2() && !op.unit.tensor_cores) {
    if (op.unit.precision == Precision::fp32) return product_loop<float>(context, op);
    if (op.unit.precision == Precision::fp64) return product_loop<double>(context, op);
  }
#endif
  throw Unsupported("on a CPU this takes AVX2, unit=vector and dtype fp32 or fp64; gemm-search works for the rest");
}

}  // namespace gpubench::cpu
