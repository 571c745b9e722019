// Quantizes one block of weights into a row laid out as quantized.hpp says. Kernels include this: C++17.
//
// Scales come straight from a block's extremes, with no search, and are rounded up so that the extremes stay
// in reach. Every stored value is within one step of its input: twice the block's largest magnitude, over the levels.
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

// q8_0, q4_0 and q5_0. Only q5_0 writes `high_bits`.
template <class Values>
GPUBENCH_HOST_DEVICE void small_block(int bits, const Values& value, std::uint8_t* codes, std::uint8_t* high_bits,
                                      std::uint8_t* scale) {
  float x[32];
  float extreme = 0;
  for (int i = 0; i < 32; ++i) {
    x[i] = value(i);
    if (magnitude(x[i]) > magnitude(extreme)) extreme = x[i];
  }
  const int zero = 1 << (bits - 1);
  // Narrow codes give the extreme their one spare level, below zero. q8_0 never holds -128, which SIMD cannot negate.
  const Half d = half_beyond(bits == 8 ? magnitude(extreme) / 127 : extreme / -zero);
  const float per_step = inverse(d.value);
  store(scale, d.bits, 2);
  if (bits == 8) {
    for (int i = 0; i < 32; ++i) codes[i] = static_cast<std::uint8_t>(nearest(x[i] * per_step + 127, 254) - 127);
    return;
  }
  std::uint32_t fifth_bits = 0;
  for (int i = 0; i < 16; ++i) {
    const std::uint32_t first = nearest(x[i] * per_step + zero, 2 * zero - 1);
    const std::uint32_t second = nearest(x[i + 16] * per_step + zero, 2 * zero - 1);
    codes[i] = static_cast<std::uint8_t>((first & 15) | (second & 15) << 4);
    fifth_bits |= (first >> 4) << i | (second >> 4) << (i + 16);
  }
  if (bits == 5) store(high_bits, fifth_bits, 4);
}

// q4_k and q5_k: eight groups of 32, each with a 6-bit scale and a 6-bit minimum.
template <class Values>
GPUBENCH_HOST_DEVICE void offset_block(int bits, const Values& value, std::uint8_t* block) {
  const int top = (1 << bits) - 1;
  float below[8], above[8];
  float deepest = 0;
  for (int g = 0; g < 8; ++g) {
    below[g] = above[g] = 0;
    for (int l = 0; l < 32; ++l) {
      const float x = value(32 * g + l);
      below[g] = larger(-x, below[g]);
      above[g] = larger(x, above[g]);
    }
    deepest = larger(below[g], deepest);
  }
  const Half dmin = half_beyond(deepest / 63);
  int minimum[8], scale[8];
  float step[8];
  float longest = 0;
  for (int g = 0; g < 8; ++g) {
    minimum[g] = ceiling(below[g] * inverse(dmin.value), 63);
    below[g] = dmin.value * minimum[g];
    step[g] = (below[g] + above[g]) / top;
    longest = larger(step[g], longest);
  }
  const Half d = half_beyond(longest / 63);
  for (int g = 0; g < 8; ++g) scale[g] = ceiling(step[g] * inverse(d.value), 63);

  store(block, d.bits | dmin.bits << 16, 4);
  for (int g = 0; g < 4; ++g) {
    block[4 + g] = static_cast<std::uint8_t>(scale[g] | (scale[g + 4] >> 4) << 6);
    block[8 + g] = static_cast<std::uint8_t>(minimum[g] | (minimum[g + 4] >> 4) << 6);
    block[12 + g] = static_cast<std::uint8_t>((scale[g + 4] & 15) | (minimum[g + 4] & 15) << 4);
  }
  float per_step[8];
  for (int g = 0; g < 8; ++g) per_step[g] = inverse(d.value * scale[g]);
  std::uint8_t* nibbles = block + (bits == 5 ? 48 : 16);
  for (int l = 0; l < 32; ++l) {
    std::uint32_t low = 0, fifth_bits = 0;
    for (int g = 0; g < 8; ++g) {
      const std::uint32_t q = nearest((value(32 * g + l) + below[g]) * per_step[g], top);
      low |= (q & 15) << (4 * g);
      fifth_bits |= (q >> 4) << g;
    }
    for (int t = 0; t < 4; ++t) nibbles[32 * t + l] = static_cast<std::uint8_t>(low >> (8 * t));
    if (bits == 5) block[16 + l] = static_cast<std::uint8_t>(fifth_bits);
  }
}

// q6_k: sixteen groups of 16, each with a signed 8-bit scale.
template <class Values>
GPUBENCH_HOST_DEVICE void six_bit_block(const Values& value, std::uint8_t* low, std::uint8_t* high,
                                        std::uint8_t* scales, std::uint8_t* scale) {
  float extreme[16];
  float largest = 0;
  for (int g = 0; g < 16; ++g) {
    extreme[g] = 0;
    for (int l = 0; l < 16; ++l) {
      const float x = value(16 * g + l);
      if (magnitude(x) > magnitude(extreme[g])) extreme[g] = x;
    }
    largest = larger(magnitude(extreme[g]), largest);
  }
  const Half d = half_beyond(largest / (32 * 127));
  store(scale, d.bits, 2);
  float per_step[16];
  for (int g = 0; g < 16; ++g) {
    const int steps = ceiling(magnitude(extreme[g]) * inverse(32 * d.value), 127) * (extreme[g] > 0 ? -1 : 1);
    scales[g] = static_cast<std::uint8_t>(steps);
    per_step[g] = inverse(d.value * steps);
  }
  for (int h = 0; h < 2; ++h) {
    for (int l = 0; l < 32; ++l) {
      std::uint32_t nibbles = 0, pairs = 0;
      for (int t = 0; t < 4; ++t) {
        const int i = 128 * h + 32 * t + l;
        const std::uint32_t q = nearest(value(i) * per_step[i / 16] + 32, 63);
        nibbles |= (q & 15) << (8 * (t % 2) + 4 * (t / 2));
        pairs |= (q >> 4) << (2 * t);
      }
      low[64 * h + l] = static_cast<std::uint8_t>(nibbles);
      low[64 * h + 32 + l] = static_cast<std::uint8_t>(nibbles >> 8);
      high[32 * h + l] = static_cast<std::uint8_t>(pairs);
    }
  }
}

}  // namespace quantizing

// Writes block number `block` of a row of `columns` weights that starts at `row`; the row's padding is left alone.
// value(i) gives weight i of that block as a float, and may be asked for it twice. `type` is a quantized type.
template <class Values>
GPUBENCH_HOST_DEVICE void quantize_block(DType type, std::uint8_t* row, std::int64_t columns, std::int64_t block,
                                         const Values& value) {
  const BlockFormat format = block_format(type);
  const auto field = [&](int index) { return row + format.offset(columns, block, index); };
  if (type == DType::q6_k) {
    quantizing::six_bit_block(value, field(0), field(1), field(2), field(3));
  } else if (type == DType::q4_k || type == DType::q5_k) {
    quantizing::offset_block(type == DType::q4_k ? 4 : 5, value, field(0));
  } else {
    const int bits = type == DType::q8_0 ? 8 : (type == DType::q5_0 ? 5 : 4);
    quantizing::small_block(bits, value, field(0), field(1), field(format.fields - 1));
  }
}

}  // namespace gpubench
