// One decoder for every family of language model: its weights and caches in a graph, and the ops of a pass.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/builder.hpp"
#include "workloads/models/decoder_cost.hpp"
#include "workloads/models/decoder_share.hpp"

namespace gpubench::workloads {

// What a batch of sequences keeps between passes.
struct DecoderState {
  struct Layer {
    TensorId keys, values;  // Of attention.
    bool is_ring = false;
    TensorId conv, recurrent;  // Of DeltaNet.
  };
  std::int64_t sequences = 0;
  TensorId tokens, positions, logits;
  std::vector<Layer> layers;  // Of the share.
};

class Decoder {
 public:
  struct Types {
    DType activations = DType::f16, cache = DType::f16;
  };
  struct Placement {
    TensorId tensor;
    std::int64_t first_row = 0;
  };

  // With a seed, `setup` generates the weights; without, the caller writes them. The caller always writes the
  // frequencies. Only the share is held and computed.
  Decoder(const graph::Builder& setup, DecoderConfig config, const std::vector<DecoderWeight>& weights, Types types,
          std::optional<std::uint64_t> seed, const DecoderShare& share);

  const DecoderConfig& config() const { return config_; }
  const DecoderShare& share() const { return share_; }
  DType dtype() const { return types_.activations; }
  // What the residual stream is held times. Gemma's grows to about a million, past fp16. Only norms read it, and with
  // their epsilon scaled to match they give the same.
  float residual_scale() const { return config_.post_norms && dtype() == DType::f16 ? 1.0F / 64 : 1; }
  const Rotary& rope(Mixer mixer) const {
    return mixer == Mixer::sliding_attention ? config_.sliding_rope : config_.rope;
  }
  // For each kind of attention that the model has.
  const std::map<Mixer, TensorId>& frequencies() const { return frequencies_; }
  // Where the share's part of a checkpoint's weight lies.
  const Placement& placement(const std::string& name) const { return placements_.at(name); }
  // A stack is one tensor, unless the types of its matrices differ.
  const std::vector<TensorId>& stack(const std::string& name) const { return stacks_.at(name); }
  // A stack of one. Empty if the share has none of that name.
  TensorId weight(const std::string& name) const;
  // These two are of the whole model.
  double parameters() const { return parameters_; }
  const DecoderCost& cost() const { return cost_; }

  // Room for `length` tokens in each sequence, of which a pass takes at most `longest_pass`. Only the caches are
  // filled.
  DecoderState add_state(const graph::Builder& setup, std::int64_t sequences, std::int64_t length,
                         std::int64_t longest_pass) const;
  void emit(const graph::Builder& builder, const DecoderState& state, const DecoderPass& pass) const;

 private:
  void scale_post_norms(const graph::Builder& setup);
  Placement add_rows(const graph::Builder& setup, const DecoderWeight& weight, const WeightPart& part);

  DecoderConfig config_;
  DecoderShare share_;
  Types types_;
  std::map<std::string, Placement> placements_;
  std::map<std::string, std::vector<TensorId>> stacks_;
  std::map<Mixer, TensorId> frequencies_;
  double parameters_;
  DecoderCost cost_;
};

}  // namespace gpubench::workloads
