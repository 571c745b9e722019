// What can be read off an op without running it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gpubench/graph.hpp"

namespace gpubench::graph {

struct Operands {
  std::vector<TensorId> reads;
  std::vector<TensorId> writes;   // Overwritten whole.
  std::vector<TensorId> updates;  // Changed in place.

  std::vector<TensorId> all() const;
};
Operands operands(const Op& op);

// "Matmul", "ConvFilter"
std::string_view kind_of(const Op& op);
// Throws Unsupported, for an op that a backend does not lower.
[[noreturn]] void refuse(const Op& op);

bool is_collective(const Op& op);
// It may still be running until the next Join.
bool is_overlapped(const Op& op);

// Equal for ops that differ only in which tensors they use, and so can share a plan and a verification.
std::string signature(const Graph& graph, const Op& op);

// For messages: the kind, and the name, type and shape of the first output.
std::string describe(const Graph& graph, const Op& op);

struct TensorPart {
  Tensor tensor;
  std::int64_t offset = 0;  // In bytes, from the start of the whole.
};
TensorPart part_of(const Graph& graph, const Fill& op);

struct MatmulSize {
  std::int64_t m, n, k;
};
MatmulSize size_of(const Graph& graph, const Matmul& op);
MatmulSize size_of(const Graph& graph, const Linear& op);  // Of the sums.

struct ExpertSize {
  std::int64_t tokens, chosen, n, k;  // n is the width of the output.
  std::int64_t slots() const { return tokens * chosen; }
};
ExpertSize size_of(const Graph& graph, const ExpertLinear& op);

struct ConvSize {
  std::int64_t batch, channels, height, width;
  std::int64_t filters, kernel_height, kernel_width, groups;
  std::int64_t out_height, out_width;
};
ConvSize size_of(const Graph& graph, const Conv& op);

struct AttentionSize {
  std::int64_t sequences, queries;  // queries is T, per sequence.
  std::int64_t heads, kv_heads, head_dim, capacity;
};
AttentionSize size_of(const Graph& graph, const Attention& op);
AttentionSize append_size(const Graph& graph, const Linear& op);  // With no q, there are no heads.
AttentionSize size_of(const Graph& graph, const Rope& op);
double score_scale(const Graph& graph, const Attention& op);

struct DeltaNetSize {
  std::int64_t sequences, tokens;  // tokens is T, per sequence.
  std::int64_t heads, key_heads, key_dim, value_dim;
};
DeltaNetSize size_of(const Graph& graph, const GatedDeltaNet& op);

struct SelfAttentionSize {
  std::int64_t sequences, heads, tokens, head_dim;
};
SelfAttentionSize size_of(const Graph& graph, const SelfAttention& op);
SelfAttentionSize size_of(const Graph& graph, const SelfAttentionBackward& op);

}  // namespace gpubench::graph
