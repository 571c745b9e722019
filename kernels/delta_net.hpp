// Linear attention: the ops CausalConv and GatedDeltaNet (gpubench/ops.hpp).
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

inline constexpr int kMostConvTaps = 8, kMostKeyDim = 256;

struct CausalConvArgs {
  ArrayColumns x;
  Array out;
  const float* weight = nullptr;
  float* state = nullptr;
  const std::int32_t* positions = nullptr;
  int sequences = 0, tokens = 0, channels = 0, taps = 0;
};
void causal_conv(const Queue& queue, const CausalConvArgs& args);

struct DeltaNetArgs {
  ArrayColumns qkv, a, b;
  Array out;
  const float *rate = nullptr, *dt_bias = nullptr;
  float* state = nullptr;
  const std::int32_t* positions = nullptr;
  int sequences = 0, tokens = 0, heads = 0, key_heads = 0, key_dim = 0, value_dim = 0;  // 4 divides key_dim.
  float epsilon = 0;
};
void gated_delta_net(const Queue& queue, const DeltaNetArgs& args);

}  // namespace gpubench::kernels
