// How quantized matrices lie in memory. Kernels include this: C++17.
//
// Each block holds the same fields, bit for bit, as in a GGUF file. But blocks of 18, 22, 34 or 210 bytes
// cannot be read 16 bytes at a time, so within each row the fields are gathered into planes: field 0 of
// every block, then field 1 of every block, and so on. Rows are padded to 16 bytes.
//
//   type    weights  planes (bytes per block)                      value
//   q8_0    32       int8 (32), d (2)                              d * q
//   q4_0    32       nibbles (16), d (2)                           d * (q - 8)
//   q4_1    32       nibbles (16), d and m (4)                     d * q + m
//   q5_0    32       nibbles (16), high bits (4), d (2)            d * (q - 16)
//   q5_1    32       nibbles (16), high bits (4), d and m (4)      d * q + m
//   q2_k    256      pairs of bits (64), scales (16), d, dmin (4)  d * scale * q - dmin * min
//   q3_k    256      low (64), high (32), scales (12), d (2)       d * (scale - 32) * (q - 4)
//   q4_k    256      the GGUF block (144)                          d * scale * q - dmin * min
//   q5_k    256      the GGUF block (176)                          d * scale * q - dmin * min
//   q6_k    256      low (128), high (64), scales (16), d (2)      d * scale * (q - 32)
//   iq4_nl  32       nibbles (16), d (2)                           d * codebook[q]
//   iq4_xs  256      nibbles (128), d and scales (8)               d * (scale - 32) * codebook[q]
//   mxfp4   32       nibbles (16), e (1)                           2^(e - 128) * codebook[q]
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"

namespace gpubench {

struct BlockField {
  int bytes = 0;
  int gguf_offset = 0;
};

struct BlockFormat {
  int weights = 1;
  int bytes = 0;
  int fields = 0;
  BlockField field[4] = {};  // Not std::array, whose members are host functions.

  // Where field `index` of a block begins, counted from the start of a row of `columns` weights.
  GPUBENCH_HOST_DEVICE constexpr std::int64_t offset(std::int64_t columns, std::int64_t block, int index) const {
    std::int64_t before = 0;
    for (int i = 0; i < index; ++i) before += field[i].bytes;
    return before * (columns / weights) + block * field[index].bytes;
  }
};

GPUBENCH_HOST_DEVICE constexpr BlockFormat block_format(DType type) {
  switch (type) {
    case DType::q8_0: return {32, 34, 2, {{32, 2}, {2, 0}}};
    case DType::q4_0:
    case DType::iq4_nl: return {32, 18, 2, {{16, 2}, {2, 0}}};
    case DType::q4_1: return {32, 20, 2, {{16, 4}, {4, 0}}};
    case DType::q5_0: return {32, 22, 3, {{16, 6}, {4, 2}, {2, 0}}};
    case DType::q5_1: return {32, 24, 3, {{16, 8}, {4, 4}, {4, 0}}};
    case DType::q2_k: return {256, 84, 3, {{64, 16}, {16, 0}, {4, 80}}};
    case DType::q3_k: return {256, 110, 4, {{64, 32}, {32, 0}, {12, 96}, {2, 108}}};
    case DType::q4_k: return {256, 144, 1, {{144, 0}}};
    case DType::q5_k: return {256, 176, 1, {{176, 0}}};
    case DType::q6_k: return {256, 210, 4, {{128, 0}, {64, 128}, {16, 192}, {2, 208}}};
    case DType::iq4_xs: return {256, 136, 2, {{128, 8}, {8, 0}}};
    case DType::mxfp4: return {32, 17, 2, {{16, 1}, {1, 0}}};
    default: return {1, size_of(type), 1, {{size_of(type), 0}}};
  }
}

// What each nibble stands for.
struct Codebook {
  std::int8_t values[16];

  // Values 4 * index to 4 * index + 3, the first in the lowest byte.
  GPUBENCH_HOST_DEVICE constexpr std::uint32_t word(int index) const {
    std::uint32_t bytes = 0;
    for (int i = 3; i >= 0; --i) bytes = bytes << 8 | static_cast<std::uint8_t>(values[4 * index + i]);
    return bytes;
  }
};

// For iq4_nl, iq4_xs and mxfp4, whose values are those of E2M1, doubled.
GPUBENCH_HOST_DEVICE constexpr Codebook codebook_of(DType type) {
  if (type == DType::mxfp4) return {{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}};
  return {{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}};
}

// The distance between rows of `columns` values, for any type.
GPUBENCH_HOST_DEVICE constexpr std::int64_t row_bytes(DType type, std::int64_t columns) {
  const BlockFormat format = block_format(type);
  const std::int64_t bytes = columns / format.weights * format.bytes;
  return is_quantized(type) ? (bytes + 15) / 16 * 16 : bytes;
}

}  // namespace gpubench
