// What an op may do to a value that is itself only estimated.
#pragma once

#include "reference/expectations.hpp"

namespace gpubench::reference {

// Relative, of an fp32 sum of `count` positive terms and the few operations after it.
inline double sum_roundoff(std::int64_t count) {
  return (16 + 4 * std::sqrt(static_cast<double>(count))) * kFloatRoundoff;
}

inline Estimate rounded_to(DType type, Estimate estimate) {
  estimate.error += unit_roundoff(type) * (std::abs(estimate.value) + estimate.error) + smallest_step(type);
  return estimate;
}

inline Estimate multiplied(const Estimate& a, const Estimate& b) {
  return {a.value * b.value, a.error * (std::abs(b.value) + b.error) + std::abs(a.value) * b.error, a.scale * b.scale};
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

// x * sigmoid(alpha * x), which with an alpha of 1 is silu.
inline Estimate swish(const Estimate& x, double alpha = 1) {
  constexpr double kSteepestSlope = 1.1;
  const double value = x.value * logistic(alpha * x.value);
  const double roundings = 16 + 4 * std::abs(alpha * x.value);
  return {value, kSteepestSlope * x.error + roundings * kFloatRoundoff * std::abs(value), x.scale};
}

// One of a pair that RoPE turns.
inline Estimate turned(const Estimate& own, const Estimate& partner, double angle) {
  const double cosine = std::cos(angle), sine = std::sin(angle);
  Estimate result = in_fp32(own.value * cosine + partner.value * sine, std::abs(own.value) + std::abs(partner.value));
  result.error += own.error * std::abs(cosine) + partner.error * std::abs(sine);
  result.scale = std::max(own.scale, partner.scale);
  return result;
}

// In fp32, gelu's approximation by tanh is hundreds of tolerances away.
Estimate activated(Activation activation, const Estimate& x);

}  // namespace gpubench::reference
