// Which part of a Llama model one member of a team holds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "workloads/models/llama_config.hpp"

namespace gpubench::workloads {

struct Stretch {
  std::int64_t first = 0, count = 0;
  std::int64_t end() const { return first + count; }
  bool holds(std::int64_t index) const { return index >= first && index < end(); }
};

// Of a vector, the rows are its elements and there is one column.
struct WeightPart {
  Stretch rows, columns;
};

// The first member embeds the tokens, and the last has the head.
struct LlamaShare {
  int rank = 0, members = 1;
  bool partial_sums = false;  // Every member has a part of each layer, and their outputs add up.
  Stretch layers, kv_heads, mlp;

  static LlamaShare whole(const LlamaConfig& config);
  // Runs of layers in proportion to `available`, by rank. `cache_bytes` is for one layer. Both throw Unsupported if
  // the model has too few parts.
  static LlamaShare by_layer(const LlamaConfig& config, const std::vector<LlamaWeight>& weights,
                             std::int64_t cache_bytes, const std::vector<std::int64_t>& available, int rank);
  // Equal numbers of heads and of MLP columns, as far as whole blocks of quantized weights allow.
  static LlamaShare by_tensor(const LlamaConfig& config, const std::vector<LlamaWeight>& weights, int members,
                              int rank);

  bool embeds() const { return rank == 0; }
  bool picks() const { return rank == members - 1; }
  std::optional<WeightPart> part_of(const LlamaWeight& weight, const LlamaConfig& config) const;
};

}  // namespace gpubench::workloads
