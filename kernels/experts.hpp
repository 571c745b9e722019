// Mixtures of experts: the ops TopK and ExpertLinear (gpubench/ops.hpp), but for the products that Linear shares.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/linear.hpp"

namespace gpubench::kernels {

inline constexpr int kMostExperts = 1024;

struct TopKArgs {
  const float* logits = nullptr;
  std::int32_t* ids = nullptr;
  float* weights = nullptr;
  int rows = 0, stride = 0, experts = 0, chosen = 0;
  bool renormalize = true;
};
void top_k(const Queue& queue, const TopKArgs& args);

// Sorts the slots by expert into `order`, stably, and cuts each expert's run into tiles. A launch is frozen in a CUDA
// graph, so there are always as many tiles as any routing could need, and the last are empty.
struct GroupingArgs {
  const std::int32_t* ids = nullptr;
  std::int32_t* order = nullptr;
  ExpertTile* tiles = nullptr;
  int slots = 0, chosen = 0, experts = 0, tile_slots = 0;

  int tile_count() const { return (slots + std::min(slots, experts) * (tile_slots - 1)) / tile_slots; }
};
void group_by_expert(const Queue& queue, const GroupingArgs& args);

// out[token] = add[token] + the weighted sum of the token's rows of `sums`.
struct ExpertMix {
  float* sums = nullptr;  // [tokens * chosen, width]
  const float* weights = nullptr;
  Array add, out;  // `add` is optional.
  int tokens = 0, chosen = 0, width = 0;
};
void mix_experts(const Queue& queue, const ExpertMix& mix);

// ---- The grouped product of 16-bit values, on tensor cores ----

inline constexpr int kGroupedMmaTokens = 64;

struct GroupedMmaArgs {
  const void* x = nullptr;  // [slots, k] in sorted order, of the weights' type. 8 divides k.
  int k = 0;
  WeightMatrix weights;
  Epilogue epilogue;  // Plain, or gated with both halves in this matrix.
  Experts experts;
};

bool has_grouped_mma(DType type, int compute_capability);
void grouped_mma(const Queue& queue, const GroupedMmaArgs& args);

}  // namespace gpubench::kernels
