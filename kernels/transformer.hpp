// The small steps between a language model's matrix products. Each does the op of the same name.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

void rms_norm(const Queue& queue, Array x, Array gain, float epsilon, Array y, std::int64_t rows, std::int64_t columns);

void swiglu(const Queue& queue, Array gate, Array up, Array out, std::int64_t count);

struct RopeArgs {
  Array q, k, v, q_out, k_cache, v_cache;
  const float* frequencies = nullptr;
  const std::int32_t* positions = nullptr;
  int sequences = 0, queries = 0, heads = 0, kv_heads = 0, head_dim = 0, capacity = 0;
};
// Without frequencies there is no q or q_out.
void rope_append(const Queue& queue, const RopeArgs& args);

struct PickArgs {
  const float* logits = nullptr;
  std::int32_t* tokens = nullptr;
  std::int32_t* positions = nullptr;
  int sequences = 0, vocabulary = 0, length = 0, advance = 0;
};
void pick_token(const Queue& queue, const PickArgs& args);

}  // namespace gpubench::kernels
