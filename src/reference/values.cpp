#include "reference/values.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "gpubench/quantized.hpp"

namespace gpubench::reference {
namespace {

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<std::uint64_t>(1023 + exponent) << 52); }

// A finite value of a small IEEE-style format.
double small_float(unsigned bits, int exponent_bits, int fraction_bits) {
  const unsigned fraction = bits & ((1U << fraction_bits) - 1);
  const int exponent = static_cast<int>((bits >> fraction_bits) & ((1U << exponent_bits) - 1));
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const double magnitude = exponent == 0
                               ? fraction * power_of_two(1 - bias - fraction_bits)
                               : (fraction + (1U << fraction_bits)) * power_of_two(exponent - bias - fraction_bits);
  return (bits >> (exponent_bits + fraction_bits)) != 0 ? -magnitude : magnitude;
}

double half_at(const std::byte* from) {
  const auto bits = load<std::uint16_t>(from);
  if ((bits & 0x7C00) != 0x7C00) return small_float(bits, 5, 10);
  if ((bits & 0x3FF) != 0) return std::numeric_limits<double>::quiet_NaN();
  return std::copysign(std::numeric_limits<double>::infinity(), (bits & 0x8000) != 0 ? -1.0 : 1.0);
}

double e4m3_at(const std::byte* from) {
  const auto bits = load<std::uint8_t>(from);
  return (bits & 0x7F) == 0x7F ? std::numeric_limits<double>::quiet_NaN() : small_float(bits, 4, 3);
}

int bits_at(const std::byte* bytes, int index, int shift, int count) {
  return (std::to_integer<int>(bytes[index]) >> shift) & ((1 << count) - 1);
}

// q4_k and q5_k: d, dmin, twelve bytes of 6-bit scales and minima, (q5_k: 32 bytes of fifth bits,) nibbles.
double k_quant_with_minimum(const std::byte* block, int index, bool five_bits) {
  const int group = index / 32;
  const std::byte* packed = block + 4;
  const auto six_bits = [&](int which) {
    if (group < 4) return bits_at(packed, group + 4 * which, 0, 6);
    return bits_at(packed, group + 4, 4 * which, 4) + 16 * bits_at(packed, group - 4 + 4 * which, 6, 2);
  };
  int q = bits_at(block + (five_bits ? 48 : 16), group / 2 * 32 + index % 32, group % 2 * 4, 4);
  if (five_bits) q += 16 * bits_at(block + 16, index % 32, group, 1);
  return half_at(block) * six_bits(0) * q - half_at(block + 2) * six_bits(1);
}

// The low two bits of a weight of q2_k or q3_k.
int pair_at(const std::byte* pairs, int index) {
  return bits_at(pairs, index / 128 * 32 + index % 32, index % 128 / 32 * 2, 2);
}

int nibble_at(const std::byte* nibbles, int index) {
  return bits_at(nibbles, index / 32 * 16 + index % 16, index / 16 % 2 * 4, 4);
}

constexpr std::array kNonLinearValues = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

// As in GGUF, there is no negative zero.
double e2m1(int bits) { return bits == 8 ? 0 : small_float(bits, 2, 1); }

template <class Bits>
std::int64_t find_all_set(std::span<const std::byte> elements, Bits mask) {
  const auto count = static_cast<std::int64_t>(elements.size() / sizeof(Bits));
  for (std::int64_t index = 0; index < count; ++index) {
    if ((load<Bits>(elements.data() + index * sizeof(Bits)) & mask) == mask) return index;
  }
  return -1;
}

}  // namespace

double decode(DType type, const std::byte* element) {
  switch (type) {
    case DType::f64: return load<double>(element);
    case DType::f32: return load<float>(element);
    case DType::f16: return half_at(element);
    case DType::bf16: return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(element)} << 16);
    case DType::f8: return e4m3_at(element);
    case DType::i8: return load<std::int8_t>(element);
    case DType::i32: return load<std::int32_t>(element);
    default: return static_cast<double>(load<std::int64_t>(element));
  }
}

double decode_quantized(DType type, const std::byte* row, std::int64_t columns, std::int64_t column) {
  const BlockFormat format = block_format(type);
  const auto field = [&](int which) { return row + format.offset(columns, column / format.weights, which); };
  const int i = static_cast<int>(column % format.weights);
  const auto nibble = [&] { return nibble_at(field(0), i); };
  const auto five_bits = [&] { return nibble() + 16 * bits_at(field(1), i / 8, i % 8, 1); };
  switch (type) {
    case DType::q8_0: return half_at(field(1)) * load<std::int8_t>(field(0) + i);
    case DType::q4_0: return half_at(field(1)) * (nibble() - 8);
    case DType::q4_1: return half_at(field(1)) * nibble() + half_at(field(1) + 2);
    case DType::q5_0: return half_at(field(2)) * (five_bits() - 16);
    case DType::q5_1: return half_at(field(2)) * five_bits() + half_at(field(2) + 2);
    case DType::iq4_nl: return half_at(field(1)) * kNonLinearValues.at(nibble());
    case DType::mxfp4: return power_of_two(load<std::uint8_t>(field(1)) - 127) * e2m1(nibble());
    case DType::iq4_xs: {
      const int group = i / 32;
      const int scale =
          bits_at(field(1) + 4, group / 2, group % 2 * 4, 4) + 16 * bits_at(field(1) + 2, group / 4, group % 4 * 2, 2);
      return half_at(field(1)) * (scale - 32) * kNonLinearValues.at(nibble());
    }
    case DType::q2_k:
      return half_at(field(2)) * bits_at(field(1), i / 16, 0, 4) * pair_at(field(0), i) -
             half_at(field(2) + 2) * bits_at(field(1), i / 16, 4, 4);
    case DType::q3_k: {
      const int group = i / 16;
      const int scale =
          bits_at(field(2), group % 8, group / 8 * 4, 4) + 16 * bits_at(field(2) + 8, group % 4, group / 4 * 2, 2);
      return half_at(field(3)) * (scale - 32) * (pair_at(field(0), i) + 4 * bits_at(field(1), i % 32, i / 32, 1) - 4);
    }
    case DType::q4_k: return k_quant_with_minimum(field(0), i, false);
    case DType::q5_k: return k_quant_with_minimum(field(0), i, true);
    default: {
      const int half = i / 128;
      const int quarter = i % 128 / 32;
      const int low = bits_at(field(0), 64 * half + 32 * (quarter % 2) + i % 32, quarter / 2 * 4, 4);
      const int high = bits_at(field(1), 32 * half + i % 32, 2 * quarter, 2);
      return half_at(field(3)) * load<std::int8_t>(field(2) + i / 16) * (low + 16 * high - 32);
    }
  }
}

std::int64_t find_non_finite(DType type, std::span<const std::byte> elements) {
  switch (type) {
    case DType::f64: return find_all_set<std::uint64_t>(elements, 0x7FF0000000000000);
    case DType::f32: return find_all_set<std::uint32_t>(elements, 0x7F800000);
    case DType::f16: return find_all_set<std::uint16_t>(elements, 0x7C00);
    case DType::bf16: return find_all_set<std::uint16_t>(elements, 0x7F80);
    case DType::f8: return find_all_set<std::uint8_t>(elements, 0x7F);
    default: return -1;
  }
}

double unit_roundoff(DType type) {
  switch (type) {
    case DType::f64: return 0x1p-53;
    case DType::f32: return 0x1p-24;
    case DType::f16: return 0x1p-11;
    case DType::bf16: return 0x1p-8;
    case DType::f8: return 0x1p-4;
    default: return 0;
  }
}

double smallest_step(DType type) {
  if (type == DType::f16) return 0x1p-24;
  if (type == DType::f8) return 0x1p-9;
  return is_integer(type) ? 0 : std::numeric_limits<float>::min();  // Devices may flush anything smaller to zero.
}

}  // namespace gpubench::reference
