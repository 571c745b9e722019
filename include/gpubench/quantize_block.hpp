// Quantizes one block of weights into a row laid out as quantized.hpp says. Kernels include this: C++17.
//
// Scales come straight from a block's extremes, with no search, and are rounded up so that the extremes stay
// in reach. Every stored value is within one step of its input: twice the block's largest magnitude, over levels_of.
#pragma once

#include <cstdint>
#include <cstring>

#include "gpubench/quantized.hpp"

namespace gpubench {
namespace quantizing {

struct Half {
  std::uint32_t bits = 0;
  float value = 0;
};

GPUBENCH_HOST_DEVICE inline float larger(float a, float b) { return a > b ? a : b; }
GPUBENCH_HOST_DEVICE inline float magnitude(float x) { return larger(x, -x); }
GPUBENCH_HOST_DEVICE inline float inverse(float x) { return x != 0 ? 1 / x : 0; }

// Within [0, top]. NaN gives 0.
GPUBENCH_HOST_DEVICE inline float clamped(float x, float top) { return x < top ? larger(x, 0) : (x >= top ? top : 0); }
GPUBENCH_HOST_DEVICE inline int nearest(float x, int top) { return static_cast<int>(clamped(x + 0.5F, top)); }
GPUBENCH_HOST_DEVICE inline int ceiling(float x, int top) {
  const float within = clamped(x, top);
  const int whole = static_cast<int>(within);
  return whole < within ? whole + 1 : whole;
}

// The first fp16 number that is no closer to zero than x, or the largest there is.
GPUBENCH_HOST_DEVICE inline Half half_beyond(float x) {
  const float size = clamped(magnitude(x), 65504);
  Half half;
  if (size < 0x1p-14F) {  // Subnormal.
    half.bits = ceiling(size * 0x1p24F, 1024);
    half.value = half.bits * 0x1p-24F;
  } else {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &size, sizeof bits);
    bits = (bits + 0x1FFF) & ~0x1FFFU;
    std::memcpy(&half.value, &bits, sizeof bits);
    half.bits = (bits >> 13) - ((127 - 15) << 10);
  }
  return x < 0 ? Half{half.bits | 0x8000, -half.value} : half;
}

GPUBENCH_HOST_DEVICE inline void store(std::uint8_t* to, std::uint32_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) to[i] = static_cast<std::uint8_t>(value >> (8 * i));
}

// The value of the largest magnitude among `count` from `first` on.
template <class Values>
GPUBENCH_HOST_DEVICE float extreme_of(const Values& value, int first, int count) {
  float extreme = 0;
  for (int i = first; i < first + count; ++i) {
    const float x = value(i);
    if (magnitude(x) > magnitude(extreme)) extreme = x;
  }
  return extreme;
}

// Among the first `count` values, which ascend.
GPUBENCH_HOST_DEVICE inline int nearest_in(const Codebook& book, int count, float x) {
  int code = 0;
  for (int half = count / 2; half > 0; half /= 2) {
    code += 2 * x > book.values[code + half - 1] + book.values[code + half] ? half : 0;
  }
  return code;
}

// Byte i gets the low four bits of codes i and i + 16. Returns the fifth bits of all 32.
template <class Codes>
GPUBENCH_HOST_DEVICE std::uint32_t store_nibbles(std::uint8_t* to, const Codes& code) {
  std::uint32_t fifth_bits = 0;
  for (int i = 0; i < 16; ++i) {
    const std::uint32_t first = code(i), second = code(i + 16);
    to[i] = static_cast<std::uint8_t>((first & 15) | (second & 15) << 4);
    fifth_bits |= (first >> 4) << i | (second >> 4) << (i + 16);
  }
  return fifth_bits;
}

// Byte l of each half gets the low two bits of its codes l, l + 32, l + 64 and l + 96. Byte l of `third_bits`, if
// there is one, gets the next bit of all eight.
template <class Codes>
GPUBENCH_HOST_DEVICE void store_pairs(std::uint8_t* to, std::uint8_t* third_bits, const Codes& code) {
  for (int l = 0; l < 32; ++l) {
    std::uint32_t pairs = 0, high = 0;
    for (int t = 0; t < 8; ++t) {
      const std::uint32_t q = code(32 * t + l);
      pairs |= (q & 3) << (2 * t);
      high |= (q >> 2) << t;
    }
    to[l] = static_cast<std::uint8_t>(pairs);
    to[32 + l] = static_cast<std::uint8_t>(pairs >> 8);
    if (third_bits != nullptr) third_bits[l] = static_cast<std::uint8_t>(high);
  }
}

// ---- Blocks of 32 ----

struct SmallBlock {
  float x[32];
  float extreme = 0, below = 0, above = 0;  // The last two are distances from zero.

  template <class Values>
  GPUBENCH_HOST_DEVICE explicit SmallBlock(const Values& value) {
    for (int i = 0; i < 32; ++i) {
      x[i] = value(i);
      if (magnitude(x[i]) > magnitude(extreme)) extreme = x[i];
      below = larger(-x[i], below);
      above = larger(x[i], above);
    }
  }

  // It never holds -128, which SIMD cannot negate.
  GPUBENCH_HOST_DEVICE void q8_0(std::uint8_t* codes, std::uint8_t* scale) const {
    const Half d = half_beyond(magnitude(extreme) / 127);
    const float per_step = inverse(d.value);
    store(scale, d.bits, 2);
    for (int i = 0; i < 32; ++i) codes[i] = static_cast<std::uint8_t>(nearest(x[i] * per_step + 127, 254) - 127);
  }

  // q4_0 and q5_0 give the extreme their one spare level, below zero. Returns the fifth bits.
  GPUBENCH_HOST_DEVICE std::uint32_t centered(int zero, std::uint8_t* codes, std::uint8_t* scale) const {
    const Half d = half_beyond(extreme / -zero);
    const float per_step = inverse(d.value);
    store(scale, d.bits, 2);
    return store_nibbles(codes, [&](int i) { return nearest(x[i] * per_step + zero, 2 * zero - 1); });
  }

  // q4_1 and q5_1. Returns the fifth bits.
  GPUBENCH_HOST_DEVICE std::uint32_t with_minimum(int top, std::uint8_t* codes, std::uint8_t* scales) const {
    const Half m = half_beyond(-below), d = half_beyond((above - m.value) / top);
    const float per_step = inverse(d.value);
    store(scales, d.bits | m.bits << 16, 4);
    return store_nibbles(codes, [&](int i) { return nearest((x[i] - m.value) * per_step, top); });
  }

  GPUBENCH_HOST_DEVICE void iq4_nl(std::uint8_t* codes, std::uint8_t* scale) const {
    const Codebook book = codebook_of(DType::iq4_nl);
    const Half d = half_beyond(extreme / -127);
    const float per_step = inverse(d.value);
    store(scale, d.bits, 2);
    store_nibbles(codes, [&](int i) { return nearest_in(book, 16, x[i] * per_step); });
  }

  GPUBENCH_HOST_DEVICE void mxfp4(std::uint8_t* codes, std::uint8_t* exponent) const {
    const Codebook book = codebook_of(DType::mxfp4);
    float d = larger(clamped(magnitude(extreme) / 12, 0x1p120F), 0x1p-126F);
    std::uint32_t bits = 0;
    std::memcpy(&bits, &d, sizeof bits);
    bits = (bits + 0x7FFFFF) & ~0x7FFFFFU;  // Up to a power of two.
    std::memcpy(&d, &bits, sizeof bits);
    const float per_step = 1 / d;
    store(exponent, (bits >> 23) + 1, 1);
    store_nibbles(codes, [&](int i) { return nearest_in(book, 8, magnitude(x[i]) * per_step) + (x[i] < 0 ? 8 : 0); });
  }
};

// ---- Blocks of 256 ----

// Groups with a scale and a minimum of up to `top_scale` each, for codes of up to `top`.
template <int kGroups>
struct OffsetGroups {
  static constexpr int kSize = 256 / kGroups;
  int top;
  Half d, dmin;
  int scale[kGroups], minimum[kGroups];
  float below[kGroups], per_step[kGroups];

  template <class Values>
  GPUBENCH_HOST_DEVICE OffsetGroups(const Values& value, int top_code, int top_scale) : top(top_code) {
    float above[kGroups], step[kGroups];
    float deepest = 0, longest = 0;
    for (int g = 0; g < kGroups; ++g) {
      below[g] = above[g] = 0;
      for (int l = 0; l < kSize; ++l) {
        const float x = value(kSize * g + l);
        below[g] = larger(-x, below[g]);
        above[g] = larger(x, above[g]);
      }
      deepest = larger(below[g], deepest);
    }
    dmin = half_beyond(deepest / top_scale);
    for (int g = 0; g < kGroups; ++g) {
      minimum[g] = ceiling(below[g] * inverse(dmin.value), top_scale);
      below[g] = dmin.value * minimum[g];
      step[g] = (below[g] + above[g]) / top;
      longest = larger(step[g], longest);
    }
    d = half_beyond(longest / top_scale);
    for (int g = 0; g < kGroups; ++g) {
      scale[g] = ceiling(step[g] * inverse(d.value), top_scale);
      per_step[g] = inverse(d.value * scale[g]);
    }
  }

  GPUBENCH_HOST_DEVICE int code(int i, float x) const {
    return nearest((x + below[i / kSize]) * per_step[i / kSize], top);
  }
};

// Groups with a signed scale of up to `top_scale` each, which takes a group's extreme to `depth` steps below zero.
template <int kGroups>
struct SignedGroups {
  static constexpr int kSize = 256 / kGroups;
  Half d;
  int scale[kGroups];
  float per_step[kGroups];

  template <class Values>
  GPUBENCH_HOST_DEVICE SignedGroups(const Values& value, int depth, int top_scale) {
    float extreme[kGroups];
    float largest = 0;
    for (int g = 0; g < kGroups; ++g) {
      extreme[g] = extreme_of(value, kSize * g, kSize);
      largest = larger(magnitude(extreme[g]), largest);
    }
    d = half_beyond(largest / (depth * top_scale));
    for (int g = 0; g < kGroups; ++g) {
      scale[g] = ceiling(magnitude(extreme[g]) * inverse(depth * d.value), top_scale) * (extreme[g] > 0 ? -1 : 1);
      per_step[g] = inverse(d.value * scale[g]);
    }
  }

  GPUBENCH_HOST_DEVICE float steps(int i, float x) const { return x * per_step[i / kSize]; }
};

template <class Values>
GPUBENCH_HOST_DEVICE void q2_k(const Values& value, std::uint8_t* codes, std::uint8_t* scales, std::uint8_t* halves) {
  const OffsetGroups<16> groups(value, 3, 15);
  store(halves, groups.d.bits | groups.dmin.bits << 16, 4);
  for (int g = 0; g < 16; ++g) scales[g] = static_cast<std::uint8_t>(groups.scale[g] | groups.minimum[g] << 4);
  store_pairs(codes, nullptr, [&](int i) { return groups.code(i, value(i)); });
}

template <class Values>
GPUBENCH_HOST_DEVICE void q3_k(const Values& value, std::uint8_t* low, std::uint8_t* high, std::uint8_t* scales,
                               std::uint8_t* scale) {
  const SignedGroups<16> groups(value, 4, 31);
  store(scale, groups.d.bits, 2);
  std::uint32_t words[3] = {};
  for (int g = 0; g < 16; ++g) {
    const std::uint32_t six_bits = groups.scale[g] + 32;
    words[g / 4 % 2] |= (six_bits & 15) << (g % 4 * 8 + g / 8 * 4);
    words[2] |= (six_bits >> 4) << (g % 4 * 8 + g / 4 * 2);
  }
  for (int i = 0; i < 3; ++i) store(scales + 4 * i, words[i], 4);
  store_pairs(low, high, [&](int i) { return nearest(groups.steps(i, value(i)) + 4, 7); });
}

template <class Values>
GPUBENCH_HOST_DEVICE void q4_k_or_q5_k(int bits, const Values& value, std::uint8_t* block) {
  const OffsetGroups<8> groups(value, (1 << bits) - 1, 63);
  const int *scale = groups.scale, *minimum = groups.minimum;
  store(block, groups.d.bits | groups.dmin.bits << 16, 4);
  for (int g = 0; g < 4; ++g) {
    block[4 + g] = static_cast<std::uint8_t>(scale[g] | (scale[g + 4] >> 4) << 6);
    block[8 + g] = static_cast<std::uint8_t>(minimum[g] | (minimum[g + 4] >> 4) << 6);
    block[12 + g] = static_cast<std::uint8_t>((scale[g + 4] & 15) | (minimum[g + 4] & 15) << 4);
  }
  std::uint8_t* nibbles = block + (bits == 5 ? 48 : 16);
  for (int l = 0; l < 32; ++l) {
    std::uint32_t low = 0, fifth_bits = 0;
    for (int g = 0; g < 8; ++g) {
      const std::uint32_t q = groups.code(32 * g + l, value(32 * g + l));
      low |= (q & 15) << (4 * g);
      fifth_bits |= (q >> 4) << g;
    }
    for (int t = 0; t < 4; ++t) nibbles[32 * t + l] = static_cast<std::uint8_t>(low >> (8 * t));
    if (bits == 5) block[16 + l] = static_cast<std::uint8_t>(fifth_bits);
  }
}

template <class Values>
GPUBENCH_HOST_DEVICE void q6_k(const Values& value, std::uint8_t* low, std::uint8_t* high, std::uint8_t* scales,
                               std::uint8_t* scale) {
  const SignedGroups<16> groups(value, 32, 127);
  store(scale, groups.d.bits, 2);
  for (int g = 0; g < 16; ++g) scales[g] = static_cast<std::uint8_t>(groups.scale[g]);
  for (int h = 0; h < 2; ++h) {
    for (int l = 0; l < 32; ++l) {
      std::uint32_t nibbles = 0, pairs = 0;
      for (int t = 0; t < 4; ++t) {
        const int i = 128 * h + 32 * t + l;
        const std::uint32_t q = nearest(groups.steps(i, value(i)) + 32, 63);
        nibbles |= (q & 15) << (8 * (t % 2) + 4 * (t / 2));
        pairs |= (q >> 4) << (2 * t);
      }
      low[64 * h + l] = static_cast<std::uint8_t>(nibbles);
      low[64 * h + 32 + l] = static_cast<std::uint8_t>(nibbles >> 8);
      high[32 * h + l] = static_cast<std::uint8_t>(pairs);
    }
  }
}

template <class Values>
GPUBENCH_HOST_DEVICE void iq4_xs(const Values& value, std::uint8_t* codes, std::uint8_t* header) {
  const Codebook book = codebook_of(DType::iq4_xs);
  const SignedGroups<8> groups(value, 127, 31);
  std::uint32_t low = 0, high = 0;
  for (int g = 0; g < 8; ++g) {
    const std::uint32_t six_bits = groups.scale[g] + 32;
    low |= (six_bits & 15) << (4 * g);
    high |= (six_bits >> 4) << (2 * g);
    store_nibbles(codes + 16 * g, [&](int i) { return nearest_in(book, 16, groups.steps(32 * g, value(32 * g + i))); });
  }
  store(header, groups.d.bits | high << 16, 4);
  store(header + 4, low, 4);
}

}  // namespace quantizing

// How many even steps across a block are as fine as this quantized type is at its coarsest.
constexpr int levels_of(DType type) {
  switch (type) {
    case DType::q8_0: return 256;
    case DType::q6_k: return 64;
    case DType::q5_0:
    case DType::q5_1:
    case DType::q5_k: return 32;
    case DType::q3_k:
    case DType::mxfp4: return 8;
    case DType::q2_k: return 4;
    default: return 16;
  }
}

// Writes block number `block` of a row of `columns` weights that starts at `row`; the row's padding is left alone.
// value(i) gives weight i of that block as a float, and may be asked for it twice. `type` is a quantized type.
template <class Values>
GPUBENCH_HOST_DEVICE void quantize_block(DType type, std::uint8_t* row, std::int64_t columns, std::int64_t block,
                                         const Values& value) {
  using namespace quantizing;
  const BlockFormat format = block_format(type);
  const auto field = [&](int index) { return row + format.offset(columns, block, index); };
  std::uint8_t *codes = field(0), *scales = field(format.fields - 1);
  if (type == DType::q2_k) return q2_k(value, codes, field(1), scales);
  if (type == DType::q3_k) return q3_k(value, codes, field(1), field(2), scales);
  if (type == DType::q4_k || type == DType::q5_k) return q4_k_or_q5_k(type == DType::q4_k ? 4 : 5, value, codes);
  if (type == DType::q6_k) return q6_k(value, codes, field(1), field(2), scales);
  if (type == DType::iq4_xs) return iq4_xs(value, codes, scales);
  const SmallBlock small(value);
  if (type == DType::q8_0) return small.q8_0(codes, scales);
  if (type == DType::iq4_nl) return small.iq4_nl(codes, scales);
  if (type == DType::mxfp4) return small.mxfp4(codes, scales);
  const bool five_bits = type == DType::q5_0 || type == DType::q5_1;
  const std::uint32_t fifth_bits = type == DType::q4_0 || type == DType::q5_0
                                       ? small.centered(five_bits ? 16 : 8, codes, scales)
                                       : small.with_minimum(five_bits ? 31 : 15, codes, scales);
  if (five_bits) store(field(1), fifth_bits, 4);
}

}  // namespace gpubench
