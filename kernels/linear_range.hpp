#pragma once

#include <limits>

#include "gpubench/dtype.hpp"

namespace gpubench::kernels {

// No activation, ReLU or ReLU6: values are clamped to this range, and gradients pass strictly inside it.
struct LinearRange {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  float low = -kUnbounded, high = kUnbounded;

  // Comparisons, since fmaxf and fminf would hide a NaN.
  GPUBENCH_HOST_DEVICE float clamp(float value) const {
    const float raised = value < low ? low : value;
    return raised > high ? high : raised;
  }
};

}  // namespace gpubench::kernels
