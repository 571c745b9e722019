// Reads matrices of any real or quantized type. Every quantized format is seen as groups of 32 signed codes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>

#include "backend/cpu/reals.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::cpu {

struct Matrix {
  const std::byte* data = nullptr;
  DType type = DType::f32;
  std::int64_t columns = 0;
  std::int64_t stride = row_bytes(type, columns);

  const std::byte* row(std::int64_t index) const { return data + index * stride; }
};

// Writes the values of one row, quantized or real.
void expand_row(const Matrix& matrix, std::int64_t row, float* to);

inline constexpr std::int64_t kGroupSize = 32;

using Bytes16 = std::uint8_t __attribute__((vector_size(16)));

// Weight i is scale[i / 16] * (signed) codes[i / 16][i % 16] - minimum.
struct Group {
  Bytes16 codes[2];
  float scale[2];
  float minimum = 0;
};

template <class T>
T load_unaligned(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// The groups of one block. kType is a constant, so that loops over them unroll into plain vector code.
template <DType kType>
class Block {
 public:
  static constexpr BlockFormat kFormat = block_format(kType);
  static constexpr int kGroups = kFormat.weights / kGroupSize;
  static constexpr bool kHasMinimum = kType == DType::q4_k || kType == DType::q5_k;

  Block(const std::byte* row, std::int64_t blocks, std::int64_t block) : row_(row), blocks_(blocks), block_(block) {}

  Group group(int index) const {
    if constexpr (kHasMinimum) return offset_group(index);
    if constexpr (kType == DType::q6_k) return six_bit_group(index);
    const float d = load_unaligned<Half>(field<kFormat.fields - 1>());
    const Bytes16 first = bytes(field<0>());
    if constexpr (kType == DType::q8_0) return {{first, bytes(field<0>() + 16)}, {d, d}};
    if constexpr (kType == DType::q4_0) return {{(first & 15) - 8, (first >> 4) - 8}, {d, d}};
    return {{(first & 15) + fifth_bits_less_16(0), (first >> 4) + fifth_bits_less_16(1)}, {d, d}};
  }

 private:
  static Bytes16 bytes(const std::byte* from) { return load_unaligned<Bytes16>(from); }

  template <int kIndex>
  const std::byte* field() const {
    constexpr std::int64_t kBytesBefore = kFormat.offset(kFormat.weights, 0, kIndex);
    return row_ + kBytesBefore * blocks_ + block_ * kFormat.field[kIndex].bytes;
  }

  // 0 where the fifth bit is set, else -16.
  Bytes16 fifth_bits_less_16(int half) const {
    using Words = std::uint32_t __attribute__((vector_size(16)));
    constexpr Bytes16 kBit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const auto all = reinterpret_cast<Bytes16>(Words{load_unaligned<std::uint32_t>(field<1>())});
    const Bytes16 spread = half == 0
                               ? __builtin_shufflevector(all, all, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1)
                               : __builtin_shufflevector(all, all, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3);
    return reinterpret_cast<Bytes16>((spread & kBit) == 0) & 0xF0;
  }

  Group offset_group(int g) const {
    const std::byte* block = field<0>();
    const auto packed = [&](int i) { return std::to_integer<int>(block[4 + i]); };
    const int steps = g < 4 ? packed(g) & 63 : (packed(g + 4) & 15) | packed(g - 4) >> 6 << 4;
    const int below = g < 4 ? packed(g + 4) & 63 : packed(g + 4) >> 4 | packed(g) >> 6 << 4;
    const auto codes = [&](int half) {
      const Bytes16 low = bytes(block + (kType == DType::q5_k ? 48 : 16) + g / 2 * 32 + 16 * half) >> (g % 2 * 4) & 15;
      return kType == DType::q5_k ? low | (bytes(block + 16 + 16 * half) >> g & 1) << 4 : low;
    };
    const float scale = static_cast<float>(load_unaligned<Half>(block)) * steps;
    return {{codes(0), codes(1)}, {scale, scale}, static_cast<float>(load_unaligned<Half>(block + 2)) * below};
  }

  Group six_bit_group(int g) const {
    const auto codes = [&](int half) {
      const Bytes16 low = bytes(field<0>() + g / 4 * 64 + g % 2 * 32 + 16 * half) >> (g % 4 / 2 * 4) & 15;
      const Bytes16 high = bytes(field<1>() + g / 4 * 32 + 16 * half) >> (g % 4 * 2) & 3;
      return (low | high << 4) - 32;
    };
    const float d = load_unaligned<Half>(field<3>());
    const auto* scales = reinterpret_cast<const std::int8_t*>(field<2>()) + 2 * g;
    return {{codes(0), codes(1)}, {d * scales[0], d * scales[1]}};
  }

  const std::byte* row_;
  std::int64_t blocks_, block_;
};

// Calls `body` with the type as a constant.
template <class Body>
void with_quantized_type(DType type, const Body& body) {
  switch (type) {
    case DType::q8_0: return body(std::integral_constant<DType, DType::q8_0>{});
    case DType::q4_0: return body(std::integral_constant<DType, DType::q4_0>{});
    case DType::q5_0: return body(std::integral_constant<DType, DType::q5_0>{});
    case DType::q4_k: return body(std::integral_constant<DType, DType::q4_k>{});
    case DType::q5_k: return body(std::integral_constant<DType, DType::q5_k>{});
    case DType::q6_k: return body(std::integral_constant<DType, DType::q6_k>{});
    default: throw std::logic_error("not a quantized type");
  }
}

}  // namespace gpubench::cpu
