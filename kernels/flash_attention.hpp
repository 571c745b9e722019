// Fused attention on tensor cores, after FlashAttention-2: scores and probabilities exist only in registers.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/dtype.hpp"
#include "kernels/attention.hpp"

namespace gpubench::kernels {

// A block's share. Its rows are those of one KV head: [queries, the heads of the group].
struct FlashTile {
  int rows = 0, keys = 0;
};

// The tiles that exist for this type and head size, in the code that such a card loads, with the fewest rows
// last. There may be none.
std::vector<FlashTile> flash_tiles(DType type, std::int64_t head_dim, int compute_capability);

// Strides count elements, and divide by 8.
struct FlashArgs {
  DType type = DType::f16;
  const void *q = nullptr, *k = nullptr, *v = nullptr;
  void* out = nullptr;                      // [sequences, queries, heads, head_dim]
  float* log_sum_exp = nullptr;             // Optional; [sequences, heads, queries].
  const std::int32_t* positions = nullptr;  // Optional: query t then sees keys 0 to positions[sequence] + t.
  int sequences = 0, queries = 0, keys = 0, heads = 0, kv_heads = 0, head_dim = 0;
  int query_stride = 0, key_stride = 0;
  std::int64_t kv_head_stride = 0, kv_sequence_stride = 0;
  float scale = 0;               // 0 stands for head_dim^-1/2.
  const float* sinks = nullptr;  // Optional.
  int window = kNoWindow;
  int ring = kNoWindow;  // Key p lies in row p % ring. If that wraps, every tile's keys divide it.
};

inline constexpr int kMostFlashSplits = 64;

// Several splits share each tile's keys, and a second launch combines their results.
std::int64_t flash_workspace_bytes(const FlashArgs& args, int splits);
void flash_attention(const Queue& queue, const FlashArgs& args, FlashTile tile, int splits, void* workspace);

// ---- Backward ----

// The tensors of SelfAttentionBackward (gpubench/ops.hpp).
struct FlashBackwardArgs {
  DType type = DType::f16;
  const void *qkv = nullptr, *out = nullptr, *d_out = nullptr;
  const float* log_sum_exp = nullptr;
  void* d_qkv = nullptr;
  int sequences = 0, tokens = 0, heads = 0, head_dim = 0;
};

// The numbers of rows that a block may take, as flash_tiles.
std::vector<int> flash_backward_rows(DType type, std::int64_t head_dim, int compute_capability);
std::int64_t flash_backward_workspace_bytes(const FlashBackwardArgs& args);
void flash_attention_backward(const Queue& queue, const FlashBackwardArgs& args, int rows, void* workspace);

}  // namespace gpubench::kernels
