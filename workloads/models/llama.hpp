// The Llama architecture (Touvron et al., 2023): RMSNorm, rotary positions, grouped-query attention and SwiGLU.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/builder.hpp"
#include "graph/cost.hpp"
#include "workloads/models/llama_share.hpp"

namespace gpubench::workloads {

// What a batch of sequences keeps between passes.
struct LlamaState {
  std::int64_t sequences = 0;
  TensorId tokens, positions, logits;
  std::vector<TensorId> keys, values;  // For each layer of the share.
};

// Every sequence takes `tokens` more tokens through the model, from a position no later than `max_position`.
struct LlamaPass {
  std::int64_t tokens = 1;
  std::int64_t max_position = 0;
  bool picks = true;  // Ends with the last token's logits and the choice of the next.

  auto operator<=>(const LlamaPass&) const = default;
};

class Llama {
 public:
  struct Placement {
    TensorId tensor;
    std::int64_t first_row = 0;
  };

  // With a seed, `setup` generates the weights; without, the caller writes them. The caller always writes
  // frequencies(). `dtype` is that of the activations and the caches. Only the share is held and computed.
  Llama(const graph::Builder& setup, LlamaConfig config, const std::vector<LlamaWeight>& weights, DType dtype,
        std::optional<std::uint64_t> seed, const LlamaShare& share);

  const LlamaConfig& config() const { return config_; }
  const LlamaShare& share() const { return share_; }
  DType dtype() const { return dtype_; }
  TensorId frequencies() const { return frequencies_; }
  // Where the share's part of a checkpoint's weight lies. q, k and v are stacked as qkv_proj, and gate and up as
  // gate_up_proj.
  const Placement& placement(const std::string& name) const { return placements_.at(name); }
  // A stack is one tensor, unless the types of its matrices differ.
  const std::vector<TensorId>& stack(const std::string& name) const { return stacks_.at(name); }
  // A stack of one. Empty if the share has none of that name.
  TensorId weight(const std::string& name) const;
  double parameters() const { return parameters_; }

  // Room for `length` tokens in each sequence. Only the caches are filled.
  LlamaState add_state(const graph::Builder& setup, std::int64_t sequences, std::int64_t length) const;
  void emit(const graph::Builder& builder, const LlamaState& state, const LlamaPass& pass) const;

  // The least that the whole model needs for a pass from exactly `pass.max_position`. Bytes are those of weights and
  // caches.
  graph::Cost cost(std::int64_t sequences, const LlamaPass& pass) const;

 private:
  Placement add_rows(const graph::Builder& setup, const LlamaWeight& weight, const WeightPart& part);

  LlamaConfig config_;
  LlamaShare share_;
  DType dtype_;
  std::map<std::string, Placement> placements_;
  std::map<std::string, std::vector<TensorId>> stacks_;
  TensorId frequencies_;
  double parameters_ = 0;
  graph::Cost layers_, head_;  // For one row.
  double embedding_row_bytes_ = 0;
};

}  // namespace gpubench::workloads
