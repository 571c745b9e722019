// Attention over a KV cache: one kernel that does all of it, and the steps around library matrix products.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

inline constexpr int kMaxHeadDim = 256;
inline constexpr float kLog2E = 1.44269504F;  // Scores are scaled by it, for the hardware's exp2.
inline constexpr int kNoWindow = 1 << 30;

// The op of the same name (gpubench/ops.hpp).
struct AttentionArgs {
  Array q, k_cache, v_cache, out;
  const std::int32_t* positions = nullptr;  // Optional.
  int sequences = 0, queries = 0, heads = 0, kv_heads = 0, head_dim = 0, capacity = 0;
  int window = kNoWindow;
  float scale = 0;
  const float* sinks = nullptr;  // Optional.
};

// ---- One pass over the cache for each query: decode, and prefill without a library ----

inline constexpr int kHeadsSharingReads = 4;
// Fewer keys are not worth the merging of another block's result.
inline constexpr int kMinKeysPerSplit = 128;

struct AttentionShape {
  int heads_per_block = 1;  // 1 or kHeadsSharingReads.
  int splits = 1;           // The most blocks that share one query's keys.
  // With several splits:
  float* parts = nullptr;        // Scratch, [bundles, splits, heads_per_block, head_dim + 2].
  unsigned* arrivals = nullptr;  // [bundles], zero before and after a launch.
};

// A bundle is the heads of one query that a block computes together.
std::int64_t attention_bundles(const AttentionArgs& args, int heads_per_block);

void attention(const Queue& queue, const AttentionArgs& args, const AttentionShape& shape);

// The first `rows` of each head of both q8_0 caches, in q's type and at the same places in `keys` and `values`.
void dequantize_caches(const Queue& queue, const AttentionArgs& args, int rows, void* keys, void* values);

// ---- Around matrix products. A problem is one KV head of one sequence; its rows are [queries, group]. ----

// From q to `grouped`, which is [problems, queries, group, head_dim], and from there to out.
void group_queries(const Queue& queue, const AttentionArgs& args, void* grouped);
void ungroup_outputs(const Queue& queue, const AttentionArgs& args, void* grouped);

struct ScoreTile {
  float* scores = nullptr;        // [problems, queries, group, stride]
  void* probabilities = nullptr;  // The same, in q's type.
  int first_problem = 0, problems = 0, first_query = 0, queries = 0;
  int stride = 0;  // A multiple of 8.
};

// Scales the scores. Keys that a query may not see get zero, up to the stride.
void causal_softmax(const Queue& queue, const AttentionArgs& args, const ScoreTile& tile);

}  // namespace gpubench::kernels
