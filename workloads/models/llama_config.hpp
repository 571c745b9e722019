// The sizes of a model in the Llama layout, which Mistral and Qwen2 share, and the list of its weights.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/tensor.hpp"
#include "workloads/files/settings.hpp"

namespace gpubench::workloads {

struct LlamaConfig {
  std::int64_t vocabulary = 0, width = 0, mlp_width = 0, layers = 0;
  std::int64_t heads = 0, kv_heads = 0, head_dim = 0;
  std::int64_t trained_context = 0;  // 0 if not known.
  std::int64_t window = 0;           // Of sliding attention; 0 if every token sees all before it.
  float epsilon = 0;
  bool tied = false;  // The head is the embedding table.
  bool qkv_bias = false, output_bias = false, mlp_bias = false;
  double rope_theta = 0;
  std::vector<float> frequencies;  // RoPE's angle per position for each pair, after any scaling.
};

// These throw BadInput, naming what is missing, out of range or not supported.
LlamaConfig config_from_json(const ModelSettings& settings);
// Leaves out what only a file's tensors tell: the vocabulary, tying, biases and rope_freqs.
LlamaConfig config_from_gguf(const ModelSettings& settings);

inline constexpr std::int64_t kLargestVocabulary = 1 << 22;

struct LlamaWeight {
  enum class Role : std::uint8_t { embedding, head, query, key, value, output, up, down, other };
  std::string name;  // As transformers has it.
  std::string gguf_name;
  Shape shape;
  Role role = Role::other;
  std::int64_t layer = 0;
  DType dtype = DType::f32;  // Of its copy on the device. Vectors stay f32.

  bool is_matrix() const { return shape.size() == 2; }
  std::int64_t elements() const { return is_matrix() ? shape[0] * shape[1] : shape[0]; }
};

// A tied table appears once, as the head.
std::vector<LlamaWeight> list_weights(const LlamaConfig& config);

}  // namespace gpubench::workloads
