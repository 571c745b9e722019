// The weights that a decoder's description calls for, and their seeded values.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "workloads/models/decoder_config.hpp"

namespace gpubench::workloads {

enum class WeightRole : std::uint8_t {
  embedding,
  head,
  norm,
  query,
  query_gate,
  key,
  value,
  sinks,
  output,
  up,
  down,
  router,
  delta_qkv,
  delta_gate,
  delta_rate,
  delta_conv,
  delta_decay,
  delta_norm,
  delta_output
};

// A matrix or a vector. Those of experts hold one expert after another. The value heads of a DeltaNet layer are in
// GGUF's order, in which head h reads key head h % key_heads.
struct DecoderWeight {
  static constexpr std::int64_t kNoLayer = -1;

  std::string name;  // As transformers has it.
  std::string gguf_name;
  Shape shape;
  WeightRole role = WeightRole::norm;
  std::int64_t layer = kNoLayer;
  std::string stack;         // Weights with the same input share this name, and one product computes them all.
  std::int64_t experts = 0;  // 0 if every token takes all of it.
  DType dtype = DType::f32;  // Of its copy on the device.

  bool is_matrix() const { return shape.size() == 2; }
  // As in llama.cpp, the others are fp32 whatever `weights` is.
  bool is_quantizable() const { return is_matrix() && role != WeightRole::router && role != WeightRole::delta_conv; }
  std::int64_t rows() const { return shape[0]; }
  std::int64_t columns() const { return is_matrix() ? shape[1] : 1; }
  std::int64_t elements() const { return rows() * columns(); }
  std::int64_t bytes() const { return stored_bytes(dtype, elements()); }
};

// The table comes first. If tied, it appears once, as the head.
std::vector<DecoderWeight> list_weights(const DecoderConfig& config);

Seeded seeded_weight(const DecoderConfig& config, const DecoderWeight& weight, std::uint64_t seed);

// "model.layers.3."
std::string layer_prefix(std::int64_t layer);

}  // namespace gpubench::workloads
