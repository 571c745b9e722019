// A decoder for each quantized type. It reads a tile, with one row of the matrix in each lane of a vector, and yields
// scales and codes in the one form that products take. A type needs a Coding and a `decode`, and no kernel of its own.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>

#include "backend/cpu/matrix.hpp"
#include "backend/cpu/simd.hpp"

namespace gpubench::cpu {

inline constexpr int kTileColumns = 256, kSmallBlock = 32;

struct Coding {
  int bits = 0;              // Codes of eight bits are signed and have no minimum. Others are unsigned.
  int group = kSmallBlock;   // Weights that share a scale.
  bool super_block = false;  // Groups have integer scales within a block of kTileColumns.
};

constexpr Coding coding_of(DType type) {
  switch (type) {
    case DType::q8_0: return {.bits = 8};
    case DType::q4_0: return {.bits = 4};
    case DType::q5_0: return {.bits = 5};
    case DType::q4_k: return {.bits = 4, .super_block = true};
    case DType::q5_k: return {.bits = 5, .super_block = true};
    case DType::q6_k: return {.bits = 6, .group = 16, .super_block = true};
    default: return {};
  }
}

// Calls body.operator()<type>().
template <class Body>
void with_quantized_type(DType type, const Body& body) {
  switch (type) {
    case DType::q8_0: return body.template operator()<DType::q8_0>();
    case DType::q4_0: return body.template operator()<DType::q4_0>();
    case DType::q5_0: return body.template operator()<DType::q5_0>();
    case DType::q4_k: return body.template operator()<DType::q4_k>();
    case DType::q5_k: return body.template operator()<DType::q5_k>();
    case DType::q6_k: return body.template operator()<DType::q6_k>();
    default: throw std::logic_error("not a quantized type");
  }
}

// Where a group's int16 lies among pairs: 0 with 2, and 1 with 3, as they come out of four bytes.
constexpr int paired_place(int group) { return group / 4 * 4 + group % 2 * 2 + group / 2 % 2; }

// A weight of group g is d[g] * code - dmin[g], or in a super-block d[0] * scale * code - dmin[0] * minimum.
template <class Isa>
struct alignas(64) Scales {
  using Words = typename Isa::Words;

  typename Isa::Floats d[kTileColumns / kSmallBlock], dmin[kTileColumns / kSmallBlock];
  Words scales[kTileColumns / 16];    // An int16, twice.
  Words minimums[kTileColumns / 32];  // Two int16, by paired_place.

  // For groups `first` to first + 3, from an int8 each.
  void set_four(int first, const Words& scale_bytes, const Words& minimum_bytes) {
    Words even, odd;
    Isa::widen_bytes(scale_bytes, even, odd);
    Isa::repeat_pairs(even, scales[first], scales[first + 2]);
    Isa::repeat_pairs(odd, scales[first + 1], scales[first + 3]);
    Isa::widen_bytes(minimum_bytes, minimums[first / 2], minimums[first / 2 + 1]);
  }
};

// Some columns, from a multiple of kTileColumns on, of the first Isa::kLanes rows of a matrix.
template <class Isa, DType kType>
class StoredBlocks {
 public:
  using Words = typename Isa::Words;

  StoredBlocks(const Matrix& rows, Range columns)
      : rows_(rows), first_(columns.begin / kFormat.weights), count_(columns.size() / kFormat.weights) {}

  int count() const { return kFormat.weights == kTileColumns ? 1 : count_; }

  // The 16 bytes that start `offset` bytes into a field of the first block. The next block's field follows it.
  template <int kField>
  std::array<Words, 4> load(int offset) const {
    constexpr std::int64_t kBytesBefore = kFormat.offset(kFormat.weights, 0, kField);
    const std::int64_t field = kBytesBefore * (rows_.columns / kFormat.weights) + first_ * kFormat.field[kField].bytes;
    std::array<Words, 4> words;
    Isa::load_transposed(rows_.data + field + offset, rows_.stride, words);
    return words;
  }

  // A last field that is one f16. The load ends where the field does, so as to stay within the row.
  void load_d(typename Isa::Floats* d) const {
    const std::array<Words, 4> pairs = load<kFormat.fields - 1>(2 * count() - 16);
    typename Isa::Floats all[8];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) Isa::widen_halves(pairs[i], all[2 * i], all[2 * i + 1]);
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      if (i + count() >= 8) d[i + count() - 8] = all[i];
    }
  }

 private:
  static constexpr BlockFormat kFormat = block_format(kType);
  Matrix rows_;
  std::int64_t first_;
  int count_;
};

constexpr std::uint32_t each_byte(std::uint32_t byte) { return byte * 0x01010101; }

// Each decoder calls take(group, codes) for every group, in any order, once its scales are set. A code is a byte.

template <class Isa>
void decode(const StoredBlocks<Isa, DType::q8_0>& from, Scales<Isa>& to, const auto& take) {
  from.load_d(to.d);
  for (int block = 0; block < from.count(); ++block) {
    const auto low = from.template load<0>(32 * block), high = from.template load<0>(32 * block + 16);
    const typename Isa::Words codes[] = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
    take(block, codes);
  }
}

template <class Isa, DType kType>
requires(kType == DType::q4_0 || kType == DType::q5_0) void decode(const StoredBlocks<Isa, kType>& from,
                                                                   Scales<Isa>& to, const auto& take) {
  constexpr bool kFiveBits = kType == DType::q5_0;
  from.load_d(to.d);
  for (int block = 0; block < from.count(); ++block) {
    to.dmin[block] = to.d[block] * (kFiveBits ? 16.0F : 8.0F);
    const auto nibbles = from.template load<0>(16 * block);
    typename Isa::Words codes[8], fifth_bits[4];  // Each byte of the field, four times.
    if constexpr (kFiveBits) {
      const auto field = from.template load<1>(4 * block - 12)[3];
      const auto even = field & 0x00FF00FF, odd = field & 0xFF00FF00;
      Isa::repeat_pairs(even | even << 8, fifth_bits[0], fifth_bits[2]);
      Isa::repeat_pairs(odd | odd >> 8, fifth_bits[1], fifth_bits[3]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      codes[i] = nibbles[i % 4] >> (i / 4 * 4) & each_byte(15);
      // Byte j keeps bit j, which carries into bit 4 when 15 is added.
      if constexpr (kFiveBits)
        codes[i] |= ((fifth_bits[i / 2] >> (i % 2 * 4) & 0x08040201) + each_byte(15)) & each_byte(16);
    }
    take(block, codes);
  }
}

template <class Isa, DType kType>
requires(kType == DType::q4_k || kType == DType::q5_k) void decode(const StoredBlocks<Isa, kType>& from,
                                                                   Scales<Isa>& to, const auto& take) {
  constexpr bool kFiveBits = kType == DType::q5_k;
  const auto [halves, scales, minimums, rest] = from.template load<0>(0);
  Isa::widen_halves(halves, to.d[0], to.dmin[0]);
  to.set_four(0, scales & each_byte(63), minimums & each_byte(63));
  to.set_four(4, (rest & each_byte(15)) | (scales >> 2 & each_byte(48)),
              (rest >> 4 & each_byte(15)) | (minimums >> 2 & each_byte(48)));
  std::array<typename Isa::Words, 4> fifth_bits[] = {from.template load<0>(16), from.template load<0>(32)};
  for (int pair = 0; pair < 4; ++pair) {
    const int offset = (kFiveBits ? 48 : 16) + 32 * pair;
    const std::array<typename Isa::Words, 4> nibbles[] = {from.template load<0>(offset),
                                                          from.template load<0>(offset + 16)};
#pragma GCC unroll 2
    for (int odd = 0; odd < 2; ++odd) {
      typename Isa::Words codes[8];
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        codes[i] = nibbles[i / 4][i % 4] >> 4 * odd & each_byte(15);
        if constexpr (kFiveBits) codes[i] |= fifth_bits[i / 4][i % 4] << (4 - odd) & each_byte(16);
        if (odd == 1) fifth_bits[i / 4][i % 4] >>= 2;
      }
      take(2 * pair + odd, codes);
    }
  }
}

template <class Isa>
void decode(const StoredBlocks<Isa, DType::q6_k>& from, Scales<Isa>& to, const auto& take) {
  from.load_d(to.d);
  to.dmin[0] = to.d[0] * 32;
  const auto scales = from.template load<2>(0);
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) to.set_four(4 * i, scales[i], scales[i]);
  for (int part = 0; part < 4; ++part) {
    const auto high = from.template load<1>(16 * part);
#pragma GCC unroll 2
    for (int odd = 0; odd < 2; ++odd) {
      const auto low = from.template load<0>(part / 2 * 64 + 32 * odd + part % 2 * 16);
      const int group = part / 2 * 8 + 2 * odd + part % 2;
      typename Isa::Words codes[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) codes[i] = (low[i] & each_byte(15)) | (high[i] << (4 - 2 * odd) & each_byte(48));
      take(group, codes);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) codes[i] = (low[i] >> 4 & each_byte(15)) | (high[i] >> 2 * odd & each_byte(48));
      take(group + 4, codes);
    }
  }
}

// Writes the values of one row, quantized or real.
void expand_row(const Matrix& matrix, std::int64_t row, float* to);

}  // namespace gpubench::cpu
