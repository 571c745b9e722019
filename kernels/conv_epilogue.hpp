// What follows a convolution's sums: y = activation(sums + bias + add).
#pragma once

#include "kernels/channel_sweep.hpp"
#include "kernels/linear_range.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// Both tensors have the images' type.
struct ConvEpilogue {
  const void* bias = nullptr;  // [channels]. Without it there is no epilogue.
  const void* add = nullptr;   // Optional.
  LinearRange range;
};

// In place, for a convolution that could not do it itself.
void conv_epilogue(const Queue& queue, const ChannelSweep& sweep, const ConvEpilogue& epilogue, void* y);

}  // namespace gpubench::kernels
