// Both operands are read as they lie, along their rows: a few rows of x at a time, with one row from each quarter of
// the outputs, since memory is fastest in several streams.
#include "backend/cpu/real_product.hpp"

#include "backend/cpu/simd.hpp"

namespace gpubench::cpu {
namespace {

// Columns at a time, so that a few rows of x fit in the first-level cache.
constexpr std::int64_t kDepth = 1024;

// As many as leave registers for the operands. Only AVX-512 has 32.
template <class Isa>
constexpr int kRealRowsAtOnce = Isa::kLanes == 16 ? 6 : 3;

// Adds the products over `depth`, which is whole vectors, of kRows rows of x and row i of each stream.
template <class Isa, DType kType, int kRows>
void add_products(const Matrix& x, const Matrix& matrix, std::int64_t outputs, std::int64_t i, Range depth, Sums sums) {
  const Streams chosen = across_streams({0, outputs}, i);
  typename Isa::Floats dots[kRows][kStreams] = {};
#pragma GCC unroll 2
  for (std::int64_t k = depth.begin; k < depth.end; k += Isa::kLanes) {
    typename Isa::Floats inputs[kRows], weight;
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) Isa::template load_reals<DType::f32>(x.row(r) + k * sizeof(float), inputs[r]);
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) {
      Isa::template load_reals<kType>(matrix.row(chosen[s]) + k * size_of(kType), weight);
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) dots[r][s] += inputs[r] * weight;
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const simd::FourFloats products = simd::totals<Isa>(dots[r]);
    // Past the last output, the products are repeats, and land in the padding.
#pragma GCC unroll 4
    for (int s = 0; s < kStreams; ++s) {
      float& sum = sums.row(r)[s * divide_up(outputs, kStreams) + i];
      sum = depth.begin > 0 ? sum + products[s] : products[s];
    }
  }
}

template <class Isa, DType kType>
void multiply_whole_vectors(const Matrix x, std::int64_t rows, const Matrix matrix, std::int64_t outputs,
                            std::int64_t columns, Sums sums) {
  // Many rows of x come from further away, and should be used more often once they are here.
  for_each_tile({0, divide_up(outputs, kStreams)}, rows > 32 ? 8 : 1, [&](Range panel) {
    for_each_tile({0, columns}, kDepth, [&](Range depth) {
      for_each_run<kRealRowsAtOnce<Isa>>({0, rows}, [&](std::int64_t first, auto count) {
        for (std::int64_t i = panel.begin; i < panel.end; ++i) {
          add_products<Isa, kType, count.value>(x.from(first), matrix, outputs, i, depth, sums.from(first, 0));
        }
      });
    });
  });
}

// The columns from `first` on, which are fewer than a vector.
void add_last_columns(const Matrix& x, Range rows, const Matrix& matrix, Range outputs, std::int64_t first, Sums sums) {
  for (std::int64_t i = 0; i < outputs.size(); ++i) {
    float weights[16];
    Reals{const_cast<std::byte*>(matrix.row(outputs.begin + i)), matrix.type}.load({first, matrix.columns}, weights);
    for (std::int64_t r = 0; r < rows.size(); ++r) {
      const auto* inputs = reinterpret_cast<const float*>(x.row(rows.begin + r));
      float sum = first > 0 ? sums.row(r)[i] : 0;
      for (std::int64_t k = first; k < matrix.columns; ++k) sum += inputs[k] * weights[k - first];
      sums.row(r)[i] = sum;
    }
  }
}

template <class Isa, DType kType, int kVectors>
void weigh_columns(const Matrix matrix, std::int64_t count, std::int64_t first, const float* weights, float* out) {
  typename Isa::Floats sums[kVectors], values, weight;
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) std::memcpy(&sums[v], out + first + v * Isa::kLanes, sizeof values);
  for (std::int64_t r = 0; r < count; ++r) {
    Isa::broadcast(weights + r, weight);
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      Isa::template load_reals<kType>(matrix.row(r) + (first + v * Isa::kLanes) * size_of(kType), values);
      sums[v] += weight * values;
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kVectors; ++v) std::memcpy(out + first + v * Isa::kLanes, &sums[v], sizeof values);
}

// Calls body.operator()<Isa, kType>(), compiled for that instruction set.
template <class Body>
void with_isa_and_type(DType type, const Body& body) {
  const auto with_type = [&]<class Isa>() {
    if (type == DType::f16) return Isa::run([&] { body.template operator()<Isa, DType::f16>(); });
    if (type == DType::bf16) return Isa::run([&] { body.template operator()<Isa, DType::bf16>(); });
    Isa::run([&] { body.template operator()<Isa, DType::f32>(); });
  };
#ifdef __x86_64__
  if (has(InstructionSet::avx512)) return with_type.template operator()<simd::Avx512>();
  if (has_avx2()) return with_type.template operator()<simd::Avx2>();
#endif
  with_type.template operator()<simd::Portable>();
}

}  // namespace

void multiply(const Matrix& x, Range rows, const Matrix& matrix, Range outputs, Sums sums) {
  std::int64_t done = 0;
  with_isa_and_type(matrix.type, [&]<class Isa, DType kType>() {
    done = matrix.columns / Isa::kLanes * Isa::kLanes;
    multiply_whole_vectors<Isa, kType>(x.from(rows.begin), rows.size(), matrix.from(outputs.begin), outputs.size(),
                                       done, sums);
  });
  if (done < matrix.columns) add_last_columns(x, rows, matrix, outputs, done, sums);
}

void add_weighted_rows(const Matrix& matrix, std::int64_t count, const float* weights, float* out) {
  Range left{0, matrix.columns};
  with_isa_and_type(matrix.type, [&]<class Isa, DType kType>() {
    constexpr int kVectors = std::min(8, 64 / Isa::kLanes);  // Sums in flight, to hide the latency of a multiply-add.
    for (; left.size() >= kVectors * Isa::kLanes; left.begin += kVectors * Isa::kLanes) {
      weigh_columns<Isa, kType, kVectors>(matrix, count, left.begin, weights, out);
    }
    for (; left.size() >= Isa::kLanes; left.begin += Isa::kLanes) {
      weigh_columns<Isa, kType, 1>(matrix, count, left.begin, weights, out);
    }
  });
  for (std::int64_t r = 0; left.size() > 0 && r < count; ++r) {
    float values[16];
    Reals{const_cast<std::byte*>(matrix.row(r)), matrix.type}.load(left, values);
    for (std::int64_t c = 0; c < left.size(); ++c) out[left.begin + c] += weights[r] * values[c];
  }
}

std::string_view real_product_instructions() {
  if (has(InstructionSet::avx512)) return "avx512";
  return has_avx2() ? "avx2" : "portable";
}

}  // namespace gpubench::cpu
