// Which lane holds what is written out here shape by shape, apart from the kernels' own descriptions.
#include "tests/virtual_gpu/host_mma.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "tests/virtual_gpu/simt.hpp"

namespace gpubench::simt {
namespace {

struct Place {
  int row, column;
};
// Of value i in a lane, with group = lane / 4 and t = lane % 4. A is [m, k], B is [k, n] and the sums are [m, n].
using Layout = Place (*)(int group, int t, int i);
using Decode = double (*)(const void* values, int i);
using Store = void (*)(void* values, int i, double value);

template <class T>
double decode(const void* values, int i) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const T*>(values) + i, sizeof value);
  if constexpr (sizeof(T) > 2) return value;
  return static_cast<float>(value);
}

double decode_tf32(const void* values, int i) {
  return std::bit_cast<float>(static_cast<const std::uint32_t*>(values)[i] & 0xFFFFE000U);
}

template <class T>
void store(void* values, int i, double value) {
  const auto rounded = static_cast<T>(value);
  std::memcpy(static_cast<void*>(static_cast<T*>(values) + i), &rounded, sizeof rounded);
}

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

struct Instruction {
  std::string_view name;
  int first_capability;
  Shape shape;
  Decode input;
  Decode sum = decode<float>;
  Store store_sum = store<float>;
};

constexpr std::array kInstructions = {
    Instruction{"m8n8k4.row.col.f32.f16.f16.f32", 70, kVoltaFloatSums, decode<__half>},
    Instruction{"m8n8k4.row.col.f16.f16.f16.f16", 70, kVoltaHalfSums, decode<__half>, decode<__half>, store<__half>},
    Instruction{"m16n8k8.row.col.f32.f16.f16.f32", 75, kK8Halves, decode<__half>},
    Instruction{"m16n8k8.row.col.f16.f16.f16.f16", 75, kK8Halves, decode<__half>, decode<__half>, store<__half>},
    Instruction{"m8n8k16.row.col.s32.s8.s8.s32", 75, kK16Bytes, decode<std::int8_t>, decode<int>, store<int>},
    Instruction{"m16n8k16.row.col.f32.f16.f16.f32", 80, kK16Halves, decode<__half>},
    Instruction{"m16n8k16.row.col.f16.f16.f16.f16", 80, kK16Halves, decode<__half>, decode<__half>, store<__half>},
    Instruction{"m16n8k16.row.col.f32.bf16.bf16.f32", 80, kK16Halves, decode<__nv_bfloat16>},
    Instruction{"m16n8k8.row.col.f32.tf32.tf32.f32", 80, kK8Words, decode_tf32},
    Instruction{"m16n8k32.row.col.s32.s8.s8.s32", 80, kK32Bytes, decode<std::int8_t>, decode<int>, store<int>},
    Instruction{"m8n8k4.row.col.f64.f64.f64.f64", 80, kK4Doubles, decode<double>, decode<double>, store<double>},
    Instruction{"m16n8k32.row.col.f32.e4m3.e4m3.f32", 89, kK32Bytes, decode<__nv_fp8_e4m3>}};

const Instruction& instruction_named(std::string_view name) {
  for (const Instruction& instruction : kInstructions) {
    if (instruction.name == name) return instruction;
  }
  throw std::logic_error("the virtual GPU has no such mma instruction");
}

struct Operands {
  double a[16][32], b[32][8];
};
Operands by_warp_and_product[32][4];

void sync_warp() { exchange(~0U, 0, lane()); }

}  // namespace

void mma(std::string_view name, const void* a, const void* b, void* sums) {
  const Instruction& instruction = instruction_named(name);
  const Shape& shape = instruction.shape;
  require_capability(instruction.first_capability, "this mma.sync");
  const int group = static_cast<int>(lane() / 4), t = static_cast<int>(lane() % 4);
  Operands& operands = by_warp_and_product[threadIdx.x / 32][shape.four_products ? group % 4 : 0];
  for (int i = 0; i < shape.a_values; ++i) {
    const Place at = shape.a(group, t, i);
    operands.a[at.row][at.column] = instruction.input(a, i);
  }
  for (int i = 0; i < shape.b_values; ++i) {
    const Place at = shape.b(group, t, i);
    operands.b[at.row][at.column] = instruction.input(b, i);
  }
  sync_warp();
  for (int i = 0; i < shape.sum_values; ++i) {
    const Place at = shape.sums(group, t, i);
    double sum = instruction.sum(sums, i);
    for (int k = 0; k < shape.k; ++k) sum += operands.a[at.row][k] * operands.b[k][at.column];
    instruction.store_sum(sums, i, sum);
  }
  sync_warp();
}

}  // namespace gpubench::simt
