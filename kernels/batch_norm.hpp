// Batch norm fused with its residual and activation, as ops.hpp defines it. Images are of the sweep's type.
#pragma once

#include <limits>

#include "kernels/channel_sweep.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// The activation: values are clamped to this range, and gradients pass strictly inside it.
struct LinearRange {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();
  float low = -kUnbounded, high = kUnbounded;
};

struct BatchNormArgs {
  const void* x = nullptr;
  const void* add = nullptr;  // Optional.
  void* y = nullptr;
  const float* gain = nullptr;
  const float* bias = nullptr;
  float* running = nullptr;
  float* saved = nullptr;  // Null for inference, which needs no scratch.
  LinearRange range;
  float epsilon = 0, momentum = 0;
};

// Training takes two launches and reads x twice; inference takes one.
void batch_norm(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch, const BatchNormArgs& args);

struct BatchNormBackwardArgs {
  const void* x = nullptr;
  const void* y = nullptr;  // Read only with d_add and an activation.
  const void* dy = nullptr;
  const void* dy_other = nullptr;  // Optional.
  void* dx = nullptr;
  void* d_add = nullptr;  // Optional.
  const float* gain = nullptr;
  const float* bias = nullptr;
  const float* saved = nullptr;
  float* d_gain = nullptr;
  float* d_bias = nullptr;
  LinearRange range;
};

// Two launches.
void batch_norm_backward(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch,
                         const BatchNormBackwardArgs& args);

}  // namespace gpubench::kernels
