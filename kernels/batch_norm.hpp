// Batch norm fused with its residual and activation, as ops.hpp defines it. Images are of the sweep's type.
#pragma once

#include "kernels/channel_sweep.hpp"
#include "kernels/linear_range.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct BatchNormArgs {
  const void* x = nullptr;
  const void* add = nullptr;  // Optional.
  void* y = nullptr;
  const float* gain = nullptr;
  const float* bias = nullptr;
  float* running = nullptr;
  float* saved = nullptr;
  LinearRange range;
  float epsilon = 0, momentum = 0;
};

// Two launches, which both read x.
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
