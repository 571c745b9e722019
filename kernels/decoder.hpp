// A decoder's small ops: Rope, RmsNorm and SigmoidGate (gpubench/ops.hpp).
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

inline constexpr int kMostRopeHeadDim = 1024;

struct RopeArgs {
  ArrayColumns qkv;
  Array out, k_cache, v_cache;
  const std::int32_t* positions = nullptr;
  const float* frequencies = nullptr;
  const float *q_gain = nullptr, *k_gain = nullptr;  // Optional.
  float epsilon = 0, scale = 1;
  int rows = 0, queries = 0, heads = 0, kv_heads = 0, head_dim = 0, capacity = 0, pairs = 0;
};
void rope(const Queue& queue, const RopeArgs& args);

struct RmsNormArgs {
  Array x, gain, add, out;
  ArrayColumns gate;  // Optional, as is `add`.
  std::int64_t rows = 0;
  int groups = 0, size = 0;  // Of a row, and of each of them.
  float epsilon = 0;
};
void rms_norm(const Queue& queue, const RmsNormArgs& args);

struct SigmoidGateArgs {
  Array x, out;
  ArrayColumns gate;
  std::int64_t rows = 0, width = 0;
  bool per_row = false;
};
void sigmoid_gate(const Queue& queue, const SigmoidGateArgs& args);

}  // namespace gpubench::kernels
