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

// In fp32, gelu's approximation by tanh is hundreds of tolerances away.
Estimate activated(Activation activation, const Estimate& x);

}  // namespace gpubench::reference
