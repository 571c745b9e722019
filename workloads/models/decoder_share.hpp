// Which part of a decoder one rank of a team holds.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "workloads/models/decoder_weights.hpp"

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

// The first rank embeds the tokens, and the last has the head.
struct DecoderShare {
  int rank = 0, world_size = 1;
  bool partial_sums = false;  // Every rank has a part of each layer, and their outputs add up.
  Stretch layers, kv_heads, mlp;

  static DecoderShare whole(const DecoderConfig& config);
  // Runs of layers in proportion to `available`, by rank. `cache_bytes` is by layer. Both throw Unsupported if
  // the model cannot be cut so.
  static DecoderShare by_layer(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                               const std::vector<std::int64_t>& cache_bytes, const std::vector<std::int64_t>& available,
                               int rank);
  // Equal numbers of heads and of MLP columns, as far as whole blocks of quantized weights allow.
  static DecoderShare by_tensor(const DecoderConfig& config, const std::vector<DecoderWeight>& weights, int world_size,
                                int rank);

  bool embeds() const { return rank == 0; }
  bool picks() const { return rank == world_size - 1; }
  std::optional<WeightPart> part_of(const DecoderWeight& weight, const DecoderConfig& config) const;
};

}  // namespace gpubench::workloads
