#include "workloads/models/decoder_share.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "gpubench/errors.hpp"
#include "gpubench/quantized.hpp"
#include "io/text.hpp"

namespace gpubench::workloads {
namespace {

bool is_in_layer(const DecoderWeight& weight) { return weight.layer != DecoderWeight::kNoLayer; }

double device_bytes(const DecoderWeight& weight) {
  return static_cast<double>(weight.rows() * row_bytes(weight.dtype, weight.columns()));
}

// What the ranks need for the layers before each cut, the last entry being the whole model with its head.
std::vector<double> bytes_before_each_layer(const std::vector<DecoderWeight>& weights,
                                            const std::vector<std::int64_t>& cache_bytes) {
  std::vector<double> bytes = {device_bytes(weights.front())};
  bytes.insert(bytes.end(), cache_bytes.begin(), cache_bytes.end());
  for (const DecoderWeight& weight : weights) {
    if (is_in_layer(weight)) bytes[weight.layer + 1] += device_bytes(weight);
    if (weight.role == WeightRole::head) bytes.back() += device_bytes(weight);
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

// The fewest units of `unit_columns` that fill whole blocks in every matrix of that role.
std::int64_t granule_for(const std::vector<DecoderWeight>& weights, WeightRole role, std::int64_t unit_columns) {
  std::int64_t columns = unit_columns;
  for (const DecoderWeight& weight : weights) {
    if (weight.role == role) columns = std::lcm(columns, block_format(weight.dtype).weights);
  }
  return columns / unit_columns;
}

// The last rank has the head to work on as well, so the first ones take what is left over.
Stretch even_part(std::int64_t total, std::int64_t granule, int world_size, int rank, std::string_view what) {
  const std::int64_t pieces = total / granule;
  if (pieces < world_size) {
    throw Unsupported(fmt::format("the model's {} {} make only {}, too few for {} devices; try split=layer", total,
                                  what, io::counted(pieces, "part"), world_size));
  }
  const auto start = [&](std::int64_t other) { return (pieces * other + world_size - 1) / world_size * granule; };
  return {start(rank), (rank == world_size - 1 ? total : start(rank + 1)) - start(rank)};
}

Stretch scaled(Stretch stretch, std::int64_t factor) { return {stretch.first * factor, stretch.count * factor}; }

}  // namespace

DecoderShare DecoderShare::whole(const DecoderConfig& config) {
  return {.layers = {0, config.layers}, .kv_heads = {0, config.kv_heads}, .mlp = {0, config.mlp_width}};
}

DecoderShare DecoderShare::by_layer(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                    const std::vector<std::int64_t>& cache_bytes,
                                    const std::vector<std::int64_t>& available, int rank) {
  DecoderShare share = whole(config);
  share.rank = rank;
  share.world_size = static_cast<int>(available.size());
  if (config.layers < share.world_size) {
    throw Unsupported(fmt::format("the model's {} layers are too few for {} devices", config.layers, share.world_size));
  }
  const std::vector<double> before = bytes_before_each_layer(weights, cache_bytes);
  const auto room = [&](int ranks) { return std::accumulate(available.begin(), available.begin() + ranks, 1.0); };
  share.layers = {};
  for (int other = 0; other <= rank; ++other) {
    const double wanted = before.back() * room(other + 1) / room(share.world_size);
    const auto nearest = std::ranges::min_element(before, {}, [&](double bytes) { return std::abs(bytes - wanted); });
    const std::int64_t first = share.layers.end(), latest = config.layers - (share.world_size - 1 - other);
    share.layers = {first, std::clamp<std::int64_t>(nearest - before.begin(), first + 1, latest) - first};
  }
  return share;
}

DecoderShare DecoderShare::by_tensor(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                     int world_size, int rank) {
  if (config.experts.count > 0 || config.delta_net.heads > 0) {
    throw Unsupported(fmt::format("split=tensor does not share out {}; use split=layer",
                                  config.experts.count > 0 ? "experts" : "DeltaNet layers"));
  }
  constexpr std::int64_t kAlignedColumns = 32;  // Keeps rows fit for tensor cores, where the width allows it.
  const std::int64_t group_width = config.heads / config.kv_heads * config.head_dim;
  const std::int64_t mlp_unit = config.mlp_width >= kAlignedColumns * world_size ? kAlignedColumns : 1;
  return {.rank = rank,
          .world_size = world_size,
          .partial_sums = world_size > 1,
          .layers = {0, config.layers},
          .kv_heads = even_part(config.kv_heads, granule_for(weights, WeightRole::output, group_width), world_size,
                                rank, "KV heads"),
          .mlp = even_part(config.mlp_width, mlp_unit * granule_for(weights, WeightRole::down, mlp_unit), world_size,
                           rank, "MLP columns")};
}

std::optional<WeightPart> DecoderShare::part_of(const DecoderWeight& weight, const DecoderConfig& config) const {
  WeightPart part{{0, weight.rows()}, {0, weight.columns()}};
  if (!is_in_layer(weight)) {
    const bool is_table = weight.name == "model.embed_tokens.weight";
    const bool held = (is_table && embeds()) || (weight.role != WeightRole::embedding && picks());
    return held ? std::optional(part) : std::nullopt;
  }
  const bool sums = weight.role == WeightRole::output || weight.role == WeightRole::down;
  if (!layers.holds(weight.layer)) return std::nullopt;
  if (!partial_sums) return part;
  if (sums && !weight.is_matrix()) return rank > 0 ? std::nullopt : std::optional(part);

  const Stretch queries = scaled(kv_heads, config.heads / config.kv_heads * config.head_dim);
  if (weight.role == WeightRole::query || weight.role == WeightRole::query_gate) part.rows = queries;
  if (weight.role == WeightRole::sinks) part.rows = scaled(kv_heads, config.heads / config.kv_heads);
  if (weight.role == WeightRole::key || weight.role == WeightRole::value) part.rows = scaled(kv_heads, config.head_dim);
  if (weight.role == WeightRole::up) part.rows = mlp;
  if (sums) part.columns = weight.role == WeightRole::output ? queries : mlp;
  return part;
}

}  // namespace gpubench::workloads
