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
    case DType::q8_0:
    case DType::iq4_nl: return {.bits = 8};
    case DType::q4_0:
    case DType::q4_1: return {.bits = 4};
    case DType::q5_0:
    case DType::q5_1:
    case DType::mxfp4: return {.bits = 5};
    case DType::q2_k: return {.bits = 2, .group = 16, .super_block = true};
    case DType::q3_k: return {.bits = 3, .group = 16, .super_block = true};
    case DType::q4_k: return {.bits = 4, .super_block = true};
    case DType::q5_k: return {.bits = 5, .super_block = true};
    case DType::q6_k: return {.bits = 6, .group = 16, .super_block = true};
    case DType::iq4_xs: return {.bits = 8, .super_block = true};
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
    case DType::q4_1: return body.template operator()<DType::q4_1>();
    case DType::q5_1: return body.template operator()<DType::q5_1>();
    case DType::q2_k: return body.template operator()<DType::q2_k>();
    case DType::q3_k: return body.template operator()<DType::q3_k>();
    case DType::iq4_nl: return body.template operator()<DType::iq4_nl>();
    case DType::iq4_xs: return body.template operator()<DType::iq4_xs>();
    case DType::mxfp4: return body.template operator()<DType::mxfp4>();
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

  // A field that is one word.
  template <int kField>
  void load_words(Words* words) const {
    for (int first = 0; first < count(); first += 4) {
      const int end = std::min(first + 4, count());
      const std::array<Words, 4> four = load<kField>(4 * end - 16);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        if (end + i >= 4) words[end + i - 4] = four[i];
      }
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

// The codes of group `index` of 32, from the first field: nibbles, or what they stand for in a codebook plus `kOffset`.
template <int kOffset = 0, class Isa, DType kType>
void unpack_nibbles(const StoredBlocks<Isa, kType>& from, int index, typename Isa::Words (&codes)[8]) {
  static constexpr simd::Table kTable = [] {
    simd::Table table{};
    for (int i = 0; i < 16; ++i) table[i] = static_cast<std::uint8_t>(codebook_of(kType).values[i] + kOffset);
    return table;
  }();
  const auto nibbles = from.template load<0>(16 * index);
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    codes[i] = nibbles[i % 4] >> (i / 4 * 4) & each_byte(15);
    if constexpr (kType == DType::iq4_nl || kType == DType::iq4_xs || kType == DType::mxfp4)
      Isa::look_up(kTable, codes[i]);
  }
}

template <class Isa, DType kType>
requires(kType == DType::q4_0 || kType == DType::q4_1 || kType == DType::q5_0 ||
         kType == DType::q5_1) void decode(const StoredBlocks<Isa, kType>& from, Scales<Isa>& to, const auto& take) {
  constexpr bool kFiveBits = coding_of(kType).bits == 5, kStoredMinimum = kType == DType::q4_1 || kType == DType::q5_1;
  [[maybe_unused]] typename Isa::Words halves[8], high[8];
  if constexpr (kStoredMinimum) {
    from.template load_words<kFiveBits ? 2 : 1>(halves);
  } else {
    from.load_d(to.d);
  }
  if constexpr (kFiveBits) from.template load_words<1>(high);
  for (int block = 0; block < from.count(); ++block) {
    if constexpr (kStoredMinimum) {
      Isa::widen_halves(halves[block] ^ 0x80000000, to.d[block], to.dmin[block]);  // The minimum is added.
    } else {
      to.dmin[block] = to.d[block] * (kFiveBits ? 16.0F : 8.0F);
    }
    typename Isa::Words codes[8];
    unpack_nibbles(from, block, codes);
    if constexpr (kFiveBits) {
      typename Isa::Words fifth_bits[4];  // Each byte of the field, four times.
      const auto even = high[block] & 0x00FF00FF, odd = high[block] & 0xFF00FF00;
      Isa::repeat_pairs(even | even << 8, fifth_bits[0], fifth_bits[2]);
      Isa::repeat_pairs(odd | odd >> 8, fifth_bits[1], fifth_bits[3]);
      // Byte j keeps bit j, which carries into bit 4 when 15 is added.
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) {
        codes[i] |= ((fifth_bits[i / 2] >> (i % 2 * 4) & 0x08040201) + each_byte(15)) & each_byte(16);
      }
    }
    take(block, codes);
  }
}

template <class Isa>
void decode(const StoredBlocks<Isa, DType::iq4_nl>& from, Scales<Isa>& to, const auto& take) {
  from.load_d(to.d);
  for (int block = 0; block < from.count(); ++block) {
    typename Isa::Words codes[8];
    unpack_nibbles(from, block, codes);
    take(block, codes);
  }
}

template <class Isa>
void decode(const StoredBlocks<Isa, DType::iq4_xs>& from, Scales<Isa>& to, const auto& take) {
  const auto header = from.template load<1>(-8);
  Isa::widen_halves(header[2], to.d[0], to.dmin[0]);
  auto high = header[2] >> 12, low = header[3];
  for (int group = 0; group < 8; ++group, low >>= 4, high >>= 2) {
    typename Isa::Words codes[8], unused;
    Isa::repeat_pairs(((low & 15) | (high & 48)) - 32, to.scales[group], unused);
    unpack_nibbles(from, group, codes);
    take(group, codes);
  }
}

// With 12 added the codes are unsigned, and several products fit in an int16.
template <class Isa>
void decode(const StoredBlocks<Isa, DType::mxfp4>& from, Scales<Isa>& to, const auto& take) {
  const auto last_bytes = from.template load<1>(from.count() - 16);
  for (int block = 0; block < from.count(); ++block) {
    const int place = 16 - from.count() + block;
    const auto e = reinterpret_cast<typename Isa::Ints>(last_bytes[place / 4] >> (place % 4 * 8) & 255);
    const auto normal = (e - 1) * (1 << 23), subnormal = (e + 1) << 21;
    to.d[block] = reinterpret_cast<typename Isa::Floats>(normal > subnormal ? normal : subnormal);
    to.dmin[block] = to.d[block] * 12;
    typename Isa::Words codes[8];
    unpack_nibbles<12>(from, block, codes);
    take(block, codes);
  }
}

template <class Isa, DType kType>
requires(kType == DType::q2_k || kType == DType::q3_k) void decode(const StoredBlocks<Isa, kType>& from,
                                                                   Scales<Isa>& to, const auto& take) {
  if constexpr (kType == DType::q2_k) {
    Isa::widen_halves(from.template load<2>(-12)[3], to.d[0], to.dmin[0]);
    const auto scales = from.template load<1>(0);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) to.set_four(4 * i, scales[i] & each_byte(15), scales[i] >> 4 & each_byte(15));
  } else {
    const auto scales = from.template load<2>(-4);
    typename Isa::Floats unused;
    Isa::widen_halves(from.template load<3>(-14)[3], unused, to.d[0]);
    to.dmin[0] = to.d[0] * 4;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const auto six_bits = (scales[1 + i % 2] >> (i / 2 * 4) & each_byte(15)) | (scales[3] >> 2 * i & each_byte(3))
                                                                                     << 4;
      const auto less_32 = (six_bits + each_byte(128 - 32)) ^ each_byte(128);
      to.set_four(4 * i, less_32, less_32);
    }
  }
  for (int odd = 0; odd < 2; ++odd) {
    std::array<typename Isa::Words, 4> high{};
    if constexpr (kType == DType::q3_k) high = from.template load<1>(16 * odd);
    for (int half = 0; half < 2; ++half) {
      const auto low = from.template load<0>(32 * half + 16 * odd);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        typename Isa::Words codes[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          codes[i] = (low[i] >> 2 * j & each_byte(3)) | ((j < 3 ? high[i] << (2 - j) : high[i] >> 1) & each_byte(4));
          if (j == 3) high[i] >>= 4;
        }
        take(8 * half + 2 * j + odd, codes);
      }
    }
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
