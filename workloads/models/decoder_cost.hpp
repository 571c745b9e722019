// What a decoder holds, and the least that it reads and computes for a pass.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/cost.hpp"
#include "workloads/models/decoder_weights.hpp"

namespace gpubench::workloads {

// Every sequence takes `tokens` more tokens through the model, from a position no later than `max_position`.
struct DecoderPass {
  std::int64_t tokens = 1;
  std::int64_t max_position = 0;
  bool picks = true;  // Ends with the last token's logits and the choice of the next.

  auto operator<=>(const DecoderPass&) const = default;
};

double parameter_count(const std::vector<DecoderWeight>& weights);
// As a GGUF file has them.
std::int64_t weight_bytes(const std::vector<DecoderWeight>& weights);
// What a layer has to keep of one sequence: keys and values, no more than its window holds, or a recurrent state.
std::int64_t layer_cache_bytes(const DecoderConfig& config, std::int64_t layer, std::int64_t tokens, DType cache);
// Of all the layers.
std::int64_t cache_bytes(const DecoderConfig& config, std::int64_t tokens, DType cache);

class DecoderCost {
 public:
  DecoderCost(const DecoderConfig& config, const std::vector<DecoderWeight>& weights, DType cache);

  // From exactly `pass.max_position`. Bytes are those of weights and caches. Of the experts, they count as many as the
  // pass's tokens are expected to choose between them if all are equally likely.
  graph::Cost of(std::int64_t sequences, const DecoderPass& pass) const;

 private:
  graph::Cost layers_, head_;  // For one row. The bytes of experts are apart.
  graph::Cost states_;         // FLOPs for each token, and bytes for each sequence.
  double expert_bytes_ = 0;    // Of one expert in every layer.
  double embedding_row_bytes_, cache_row_bytes_, query_width_;
  double full_layers_, sliding_layers_;
  std::int64_t window_, experts_, chosen_;
};

}  // namespace gpubench::workloads
