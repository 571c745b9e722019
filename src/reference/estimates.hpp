// What an op may do to a value that is itself only estimated.
#pragma once

#include "reference/expectations.hpp"

namespace gpubench::reference {

inline Estimate rounded_to(DType type, Estimate estimate) {
  estimate.error += unit_roundoff(type) * (std::abs(estimate.value) + estimate.error) + smallest_step(type);
  return estimate;
}

// For none, relu and gelu. In fp32, gelu's approximation by tanh is hundreds of tolerances away.
Estimate activated(Activation activation, const Estimate& x);

}  // namespace gpubench::reference
