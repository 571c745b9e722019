// The exponential function and its kin, to about one unit in the last place. Unlike those of <cmath> they vectorize.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "backend/cpu/reals.hpp"

namespace gpubench::cpu {

// Below this exponent a power is subnormal.
inline constexpr float kLowestExponent = -87;
// Below this one a power vanishes beside 1. Taken as zero, it cannot lead to subnormal products, which are slow.
inline constexpr float kNegligibleExponent = -34;

inline float either(bool first, float a, float b) { return or_zero(first, a) + or_zero(!first, b); }

// e^x for x <= 0, or 0 if x is below `lowest`.
inline float exp_of_negative(float x, float lowest = kLowestExponent) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // x - n ln 2, with an exact first product.
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
  const auto power = std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
  return or_zero(!(x < lowest), series * power);  // NaN stays NaN.
}

inline float exp_of(float x) {
  const float small = exp_of_negative(-std::fabs(x));
  return either(x > 0, 1 / small, small);
}

// `small` is e^-|x|.
inline float sigmoid(float x, float small) { return either(x < 0, small, 1) / (1 + small); }
inline float sigmoid(float x) { return sigmoid(x, exp_of_negative(-std::fabs(x))); }

// ln(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x)).
inline float log_of_one_plus(float x) {
  const float s = x / (2 + x), q = s * s;
  return 2 * s *
         (1 + q * (1.0F / 3 + q * (1.0F / 5 + q * (1.0F / 7 + q * (1.0F / 9 + q * (1.0F / 11 + q * (1.0F / 13)))))));
}

}  // namespace gpubench::cpu
