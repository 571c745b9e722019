#include "workloads/models/llama_share.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "gpubench/errors.hpp"
#include "gpubench/quantized.hpp"
#include "io/text.hpp"

namespace gpubench::workloads {
namespace {

using Role = LlamaWeight::Role;

bool is_in_layer(const LlamaWeight& weight) { return weight.name.starts_with("model.layers."); }

double device_bytes(const LlamaWeight& weight) {
  return static_cast<double>(weight.shape[0] * row_bytes(weight.dtype, weight.is_matrix() ? weight.shape[1] : 1));
}

// What the members need for the layers before each cut, the last entry being the whole model with its head.
std::vector<double> bytes_before_each_layer(const LlamaConfig& config, const std::vector<LlamaWeight>& weights,
                                            std::int64_t cache_bytes) {
  std::vector<double> bytes(config.layers + 1, static_cast<double>(cache_bytes));
  bytes.front() = device_bytes(weights.front());
  for (const LlamaWeight& weight : weights) {
    if (is_in_layer(weight)) bytes[weight.layer + 1] += device_bytes(weight);
    if (weight.role == Role::head) bytes.back() += device_bytes(weight);
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

// The fewest units of `unit_columns` that fill whole blocks in every matrix of that role.
std::int64_t granule_for(const std::vector<LlamaWeight>& weights, Role role, std::int64_t unit_columns) {
  std::int64_t columns = unit_columns;
  for (const LlamaWeight& weight : weights) {
    if (weight.role == role) columns = std::lcm(columns, block_format(weight.dtype).weights);
  }
  return columns / unit_columns;
}

// The last member has the head to work on as well, so the first ones take what is left over.
Stretch even_part(std::int64_t total, std::int64_t granule, int members, int rank, std::string_view what) {
  const std::int64_t pieces = total / granule;
  if (pieces < members) {
    throw Unsupported(fmt::format("the model's {} {} make only {}, too few for {} devices; try split=layer", total,
                                  what, io::counted(pieces, "part"), members));
  }
  const auto start = [&](std::int64_t member) { return (pieces * member + members - 1) / members * granule; };
  return {start(rank), (rank == members - 1 ? total : start(rank + 1)) - start(rank)};
}

Stretch scaled(Stretch stretch, std::int64_t factor) { return {stretch.first * factor, stretch.count * factor}; }

}  // namespace

LlamaShare LlamaShare::whole(const LlamaConfig& config) {
  return {.layers = {0, config.layers}, .kv_heads = {0, config.kv_heads}, .mlp = {0, config.mlp_width}};
}

LlamaShare LlamaShare::by_layer(const LlamaConfig& config, const std::vector<LlamaWeight>& weights,
                                std::int64_t cache_bytes, const std::vector<std::int64_t>& available, int rank) {
  LlamaShare share = whole(config);
  share.rank = rank;
  share.members = static_cast<int>(available.size());
  if (config.layers < share.members) {
    throw Unsupported(fmt::format("the model's {} layers are too few for {} devices", config.layers, share.members));
  }
  const std::vector<double> before = bytes_before_each_layer(config, weights, cache_bytes);
  const auto room = [&](int members) { return std::accumulate(available.begin(), available.begin() + members, 1.0); };
  share.layers = {};
  for (int member = 0; member <= rank; ++member) {
    const double wanted = before.back() * room(member + 1) / room(share.members);
    const auto nearest = std::ranges::min_element(before, {}, [&](double bytes) { return std::abs(bytes - wanted); });
    const std::int64_t first = share.layers.end(), latest = config.layers - (share.members - 1 - member);
    share.layers = {first, std::clamp<std::int64_t>(nearest - before.begin(), first + 1, latest) - first};
  }
  return share;
}

LlamaShare LlamaShare::by_tensor(const LlamaConfig& config, const std::vector<LlamaWeight>& weights, int members,
                                 int rank) {
  constexpr std::int64_t kAlignedColumns = 32;  // Keeps rows fit for tensor cores, where the width allows it.
  const std::int64_t group_width = config.heads / config.kv_heads * config.head_dim;
  const std::int64_t mlp_unit = config.mlp_width >= kAlignedColumns * members ? kAlignedColumns : 1;
  return {.rank = rank,
          .members = members,
          .partial_sums = members > 1,
          .layers = {0, config.layers},
          .kv_heads =
              even_part(config.kv_heads, granule_for(weights, Role::output, group_width), members, rank, "KV heads"),
          .mlp = even_part(config.mlp_width, mlp_unit * granule_for(weights, Role::down, mlp_unit), members, rank,
                           "MLP columns")};
}

std::optional<WeightPart> LlamaShare::part_of(const LlamaWeight& weight, const LlamaConfig& config) const {
  WeightPart part{{0, weight.shape[0]}, {0, weight.is_matrix() ? weight.shape[1] : 1}};
  if (!is_in_layer(weight)) {
    const bool is_table = weight.name == "model.embed_tokens.weight";
    const bool held = (is_table && embeds()) || (weight.role != Role::embedding && picks());
    return held ? std::optional(part) : std::nullopt;
  }
  const bool sums = weight.role == Role::output || weight.role == Role::down;
  if (!layers.holds(weight.layer)) return std::nullopt;
  if (sums && !weight.is_matrix()) return partial_sums && rank > 0 ? std::nullopt : std::optional(part);

  const Stretch queries = scaled(kv_heads, config.heads / config.kv_heads * config.head_dim);
  if (weight.role == Role::query) part.rows = queries;
  if (weight.role == Role::key || weight.role == Role::value) part.rows = scaled(kv_heads, config.head_dim);
  if (weight.role == Role::up) part.rows = mlp;
  if (sums) part.columns = weight.role == Role::output ? queries : mlp;
  return part;
}

}  // namespace gpubench::workloads
