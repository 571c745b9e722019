// The description of a decoder-only language model, from which its weights and its graph follow. A family (families/)
// fills it in from a config.json or a GGUF header.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gpubench/ops.hpp"
#include "workloads/models/rotary.hpp"

namespace gpubench::workloads {

// What carries information from token to token in a layer.
enum class Mixer : std::uint8_t { attention, sliding_attention, delta_net };

struct ExpertsConfig {
  std::int64_t count = 0, chosen = 0, width = 0;
  std::int64_t shared_width = 0;  // Of one more expert that every token takes, behind a gate of its own.
  bool renormalize = true;
  bool bias = false;  // On the router too.
  std::set<std::int64_t> dense_layers;
};

struct DeltaNetConfig {
  std::int64_t key_heads = 0, heads = 0, key_dim = 0, value_dim = 0, taps = 0;

  std::int64_t value_width() const { return heads * value_dim; }
  std::int64_t channels() const { return 2 * key_heads * key_dim + value_width(); }
};

// A tensor of a file that holds several of a layer's weights. Each is cut into `runs` equal runs of rows, and they take
// turns: 1 puts one weight after the other. Names are those within a layer.
struct Packing {
  std::string tensor;
  std::vector<std::string> weights;
  std::int64_t runs = 1;
  bool optional = false;    // Files come with or without it, and we write them without.
  bool transposed = false;  // The rows of each expert are stored as columns.
};

// How a kind of file departs from the names and the rows of list_weights.
struct TensorLayout {
  std::vector<std::pair<std::string, std::string>> renames;  // A piece of our name, and what the file has for it.
  std::vector<Packing> packings;
  bool zero_centered_norms = false;  // Gains are stored less 1.
  bool pairs_adjacent = false;       // Rows of Q and K are in the order that lets RoPE turn neighbours.
};

struct DecoderConfig {
  std::string architecture;  // As a GGUF file has it.
  std::int64_t vocabulary = 0, width = 0, mlp_width = 0, layers = 0;
  std::int64_t heads = 0, kv_heads = 0, head_dim = 0;
  std::vector<Mixer> mixers;         // One for each layer.
  std::int64_t window = 0;           // Of sliding attention.
  std::int64_t trained_context = 0;  // 0 if not known.
  std::int64_t longest_context = 0;  // Unless 0, the model changes beyond it in a way that we do not compute.
  Rotary rope, sliding_rope;
  ExpertsConfig experts;
  DeltaNetConfig delta_net;
  Glu glu = Glu::swiglu;
  float epsilon = 0;
  float embedding_scale = 1;
  float attention_scale = 0;  // 0 stands for head_dim^-1/2.
  bool tied = false;          // The head is the embedding table.
  bool qkv_bias = false, output_bias = false, mlp_bias = false;
  bool qk_norm = false, sinks = false;
  bool attention_gate = false;  // One more projection, whose sigmoid scales what attention gives.
  bool post_norms = false;      // Each half of a layer also ends in a norm.
  std::string shipped_weights;  // The value of `weights` that the model is published in, if that is quantized.
  TensorLayout safetensors, gguf;

  bool has_experts(std::int64_t layer) const { return experts.count > 0 && !experts.dense_layers.contains(layer); }
  const char* mlp_norm() const { return post_norms ? "pre_feedforward_layernorm" : "post_attention_layernorm"; }
};

}  // namespace gpubench::workloads
