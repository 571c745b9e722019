// Which lane holds what is written out here shape by shape, from the PTX manual's "Matrix Fragments" sections and apart
// from the kernels' own descriptions. doubles/fragments_test.cpp holds it to CUTLASS's tables.
#include "tests/virtual_gpu/host_mma.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "tests/virtual_gpu/simt.hpp"

namespace gpubench::simt {
namespace {

struct Place {
  int row, column;
};
// Of value i in a lane, with group = lane / 4 and t = lane % 4. A is [m, k], B is [k, n] and the sums are [m, n].
using Layout = Place (*)(int group, int t, int i);

struct Shape {
  int k, a_values, b_values, sum_values;
  Layout a, b;
  Layout sums = [](int group, int t, int i) { return Place{i < 2 ? group : group + 8, t * 2 + (i & 1)}; };
  bool four_products = false;  // One for each group % 4.
};

constexpr Shape kK8Halves{8,
                          4,
                          2,
                          4,
                          [](int group, int t, int i) {
                            return Place{i < 2 ? group : group + 8, t * 2 + (i & 1)};
                          },
                          [](int group, int t, int i) {
                            return Place{t * 2 + i, group};
                          }};
constexpr Shape kK16Halves{16,
                           8,
                           4,
                           4,
                           [](int group, int t, int i) {
                             return Place{i % 4 < 2 ? group : group + 8, t * 2 + (i & 1) + (i < 4 ? 0 : 8)};
                           },
                           [](int group, int t, int i) {
                             return Place{t * 2 + (i & 1) + (i < 2 ? 0 : 8), group};
                           }};
constexpr Shape kK8Words{8,
                         4,
                         2,
                         4,
                         [](int group, int t, int i) {
                           return Place{i % 2 == 0 ? group : group + 8, i < 2 ? t : t + 4};
                         },
                         [](int group, int t, int i) {
                           return Place{i == 0 ? t : t + 4, group};
                         }};
constexpr Shape kK32Bytes{32,
                          16,
                          8,
                          4,
                          [](int group, int t, int i) {
                            return Place{i % 8 < 4 ? group : group + 8, t * 4 + (i & 3) + (i < 8 ? 0 : 16)};
                          },
                          [](int group, int t, int i) {
                            return Place{t * 4 + (i & 3) + (i < 4 ? 0 : 16), group};
                          }};
constexpr Shape kK16Bytes{16,
                          8,
                          4,
                          4,
                          [](int group, int t, int i) {
                            return Place{i < 4 ? group : group + 8, t * 4 + (i & 3)};
                          },
                          [](int group, int t, int i) {
                            return Place{t * 4 + i, group};
                          }};
constexpr Shape kM8K16Bytes{16,
                            4,
                            4,
                            2,
                            [](int group, int t, int i) {
                              return Place{group, t * 4 + i};
                            },
                            [](int group, int t, int i) {
                              return Place{t * 4 + i, group};
                            }};
constexpr Shape kK4Doubles{4,
                           1,
                           1,
                           2,
                           [](int group, int t, int) {
                             return Place{group, t};
                           },
                           [](int group, int t, int) {
                             return Place{t, group};
                           }};

constexpr Layout kVoltaRows = [](int group, int t, int i) { return Place{group < 4 ? t : t + 4, i}; };
constexpr Layout kVoltaColumns = [](int group, int t, int i) { return Place{i, group < 4 ? t : t + 4}; };
constexpr Layout kVoltaFloats = [](int group, int t, int i) {
  return Place{(t & 1) + (i & 2) + (group < 4 ? 0 : 4), (i & 4) + (t & 2) + (i & 1)};
};
constexpr Shape kVoltaHalfSums{4, 4, 4, 8, kVoltaRows, kVoltaColumns, kVoltaRows, true};
constexpr Shape kVoltaFloatSums{4, 4, 4, 8, kVoltaRows, kVoltaColumns, kVoltaFloats, true};

struct Tf32 {
  std::uint32_t bits;
};

template <class T>
auto widen(T value) {
  if constexpr (std::is_same_v<T, Tf32>) {
    return std::bit_cast<float>(value.bits & 0xFFFFE000U);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return std::bit_cast<float>(std::uint32_t{__nv_bfloat16_raw(value).x} << 16);
  } else if constexpr (std::is_same_v<T, __half>) {  // The header's own conversion would take most of the time.
    static const auto table = [] {
      std::array<float, 1 << 16> values{};
      for (unsigned bits = 0; bits < values.size(); ++bits)
        values[bits] = __half(__half_raw{static_cast<std::uint16_t>(bits)});
      return values;
    }();
    return table[__half_raw(value).x];
  } else if constexpr (sizeof(T) == 1) {
    return static_cast<float>(value);
  } else {
    return value;
  }
}

template <class T>
auto value_at(const void* values, int i) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const T*>(values) + i, sizeof value);
  return widen(value);
}

// For each lane's values, where they lie in row-major matrices, one for each of the shape's products.
template <int kValues>
constexpr auto offsets(Layout layout, int rows, int columns, int products) {
  std::array<std::array<int, kValues>, 32> result{};
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < kValues; ++i) {
      const Place at = layout(lane / 4, lane % 4, i);
      result[lane][i] = (lane / 4 % products * rows + at.row) * columns + at.column;
    }
  }
  return result;
}

// A float holds every product of inputs narrower than fp64, and every sum of int8 products, exactly.
template <const Shape& kShape, class Input, class Sum>
void multiply(const WarpOperands& lanes) {
  constexpr int kProducts = kShape.four_products ? 4 : 1, kN = 8, kK = kShape.k;
  constexpr int kM = 32 * kShape.sum_values / kN / kProducts;
  static constexpr auto kInA = offsets<kShape.a_values>(kShape.a, kM, kK, kProducts);
  static constexpr auto kInB = offsets<kShape.b_values>(kShape.b, kK, kN, kProducts);
  static constexpr auto kInSums = offsets<kShape.sum_values>(kShape.sums, kM, kN, kProducts);
  using Real = decltype(value_at<Input>(nullptr, 0));
  Real a[kProducts * kM * kK], b[kProducts * kK * kN], products[kProducts * kM * kN];
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < kShape.a_values; ++i) a[kInA[lane][i]] = value_at<Input>(lanes[lane].a, i);
    for (int i = 0; i < kShape.b_values; ++i) b[kInB[lane][i]] = value_at<Input>(lanes[lane].b, i);
  }
  for (int row = 0; row < kProducts * kM; ++row) {
    using Row [[gnu::vector_size(kN * sizeof(Real))]] = Real;
    Row sums{}, factors;
    for (int k = 0; k < kK; ++k) {
      std::memcpy(&factors, b + (row / kM * kK + k) * kN, sizeof factors);
      sums += a[row * kK + k] * factors;
    }
    std::memcpy(products + row * kN, &sums, sizeof sums);
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < kShape.sum_values; ++i) {
      const auto sum =
          static_cast<Sum>(static_cast<double>(value_at<Sum>(lanes[lane].result, i)) + products[kInSums[lane][i]]);
      std::memcpy(static_cast<void*>(static_cast<Sum*>(lanes[lane].result) + i), &sum, sizeof sum);
    }
  }
  tensor_core_counts().multiply_adds += std::int64_t{kProducts} * kM * kN * kK;
}

template <int kFirstCapability, const Shape& kShape, class Input, class Sum = float>
void mma(const void* a, const void* b, void* sums) {
  require_capability(kFirstCapability, "this mma.sync");
  run_as_warp(multiply<kShape, Input, Sum>, {a, b, sums});
}

constexpr std::pair<std::string_view, Mma> kInstructions[] = {
    {"m8n8k4.row.col.f32.f16.f16.f32", mma<70, kVoltaFloatSums, __half>},
    {"m8n8k4.row.col.f16.f16.f16.f16", mma<70, kVoltaHalfSums, __half, __half>},
    {"m16n8k8.row.col.f32.f16.f16.f32", mma<75, kK8Halves, __half>},
    {"m16n8k8.row.col.f16.f16.f16.f16", mma<75, kK8Halves, __half, __half>},
    {"m8n8k16.row.col.s32.s8.s8.s32", mma<75, kM8K16Bytes, std::int8_t, int>},
    {"m16n8k16.row.col.f32.f16.f16.f32", mma<80, kK16Halves, __half>},
    {"m16n8k16.row.col.f16.f16.f16.f16", mma<80, kK16Halves, __half, __half>},
    {"m16n8k16.row.col.f32.bf16.bf16.f32", mma<80, kK16Halves, __nv_bfloat16>},
    {"m16n8k8.row.col.f32.tf32.tf32.f32", mma<80, kK8Words, Tf32>},
    {"m16n8k16.row.col.s32.s8.s8.s32", mma<80, kK16Bytes, std::int8_t, int>},
    {"m16n8k32.row.col.s32.s8.s8.s32", mma<80, kK32Bytes, std::int8_t, int>},
    {"m8n8k4.row.col.f64.f64.f64.f64", mma<80, kK4Doubles, double, double>},
    {"m16n8k32.row.col.f32.e4m3.e4m3.f32", mma<89, kK32Bytes, __nv_fp8_e4m3>}};

// Lanes 8 * m to 8 * m + 7 give the rows of matrix m, and each four lanes receive one row, or one column.
template <bool kTransposed>
void load_four_matrices(const WarpOperands& lanes) {
  for (int m = 0; m < 4; ++m) {
    std::uint16_t matrix[8][8];
    unsigned banks = 0;  // A bit for each four of the 32.
    for (int row = 0; row < 8; ++row) {
      const void* from = lanes[8 * m + row].a;
      std::memcpy(matrix[row], from, sizeof matrix[row]);
      banks |= 1U << reinterpret_cast<std::uintptr_t>(from) / 16 % 8;
    }
    for (int lane = 0; lane < 32; ++lane) {
      const auto at = [&](int i) -> unsigned { return kTransposed ? matrix[i][lane / 4] : matrix[lane / 4][i]; };
      static_cast<unsigned*>(lanes[lane].result)[m] = at(lane % 4 * 2) | at(lane % 4 * 2 + 1) << 16;
    }
    ++tensor_core_counts().matrices_loaded;
    if (banks != 0xFF) ++tensor_core_counts().bank_conflicts;
  }
}

}  // namespace

Mma mma_named(std::string_view name) {
  for (const auto& [known, instruction] : kInstructions) {
    if (known == name) return instruction;
  }
  throw std::logic_error("the virtual GPU has no such mma instruction");
}

void load_matrices(unsigned* registers, const void* row, bool transposed) {
  require_capability(75, "ldmatrix");
  require_shared(row, 16);
  run_as_warp(transposed ? load_four_matrices<true> : load_four_matrices<false>, {row, nullptr, registers});
}

TensorCoreCounts& tensor_core_counts() {
  static TensorCoreCounts counts;
  return counts;
}

}  // namespace gpubench::simt
