#include "workloads/models/decoder_cost.hpp"

#include <algorithm>

namespace gpubench::workloads {
namespace {

std::int64_t cache_row_bytes(const DecoderConfig& config, DType cache) {
  return stored_bytes(cache, 2 * config.kv_heads * config.head_dim);
}

double layers_of_kind(const DecoderConfig& config, Mixer kind) {
  return static_cast<double>(std::ranges::count(config.mixers, kind));
}

// How many keys the queries at the first `tokens` positions see, together.
double keys_seen(std::int64_t tokens, std::int64_t window) {
  const auto rising = static_cast<double>(std::min(tokens, window));
  return rising * (rising + 1) / 2 + (static_cast<double>(tokens) - rising) * static_cast<double>(window);
}

}  // namespace

double parameter_count(const std::vector<DecoderWeight>& weights) {
  double count = 0;
  for (const DecoderWeight& weight : weights) count += static_cast<double>(weight.elements());
  return count;
}

std::int64_t weight_bytes(const std::vector<DecoderWeight>& weights) {
  std::int64_t bytes = 0;
  for (const DecoderWeight& weight : weights) bytes += weight.bytes();
  return bytes;
}

std::int64_t layer_cache_bytes(const DecoderConfig& config, std::int64_t layer, std::int64_t tokens, DType cache) {
  const DeltaNetConfig& net = config.delta_net;
  if (config.mixers[layer] == Mixer::delta_net)
    return size_of(DType::f32) * (net.value_width() * net.key_dim + (net.taps - 1) * net.channels());
  const bool slides = config.mixers[layer] == Mixer::sliding_attention;
  return (slides ? std::min(tokens, config.window) : tokens) * cache_row_bytes(config, cache);
}

std::int64_t cache_bytes(const DecoderConfig& config, std::int64_t tokens, DType cache) {
  std::int64_t bytes = 0;
  for (std::int64_t layer = 0; layer < config.layers; ++layer) bytes += layer_cache_bytes(config, layer, tokens, cache);
  return bytes;
}

DecoderCost::DecoderCost(const DecoderConfig& config, const std::vector<DecoderWeight>& weights, DType cache)
    : embedding_row_bytes_(static_cast<double>(stored_bytes(weights.front().dtype, config.width))),
      cache_row_bytes_(static_cast<double>(cache_row_bytes(config, cache))),
      query_width_(static_cast<double>(config.heads * config.head_dim)),
      full_layers_(layers_of_kind(config, Mixer::attention)),
      sliding_layers_(layers_of_kind(config, Mixer::sliding_attention)),
      window_(config.window),
      experts_(config.experts.count),
      chosen_(config.experts.chosen) {
  for (const DecoderWeight& weight : weights) {
    if (weight.role == WeightRole::embedding) continue;
    graph::Cost& part = weight.layer == DecoderWeight::kNoLayer ? head_ : layers_;
    const std::int64_t copies = std::max<std::int64_t>(weight.experts, 1), used = weight.experts > 0 ? chosen_ : 1;
    const std::int64_t multiplied = weight.is_matrix() ? weight.elements() / copies * used : 0;
    part.flops += 2 * static_cast<double>(multiplied);
    (weight.experts > 0 ? expert_bytes_ : part.bytes) +=
        static_cast<double>(weight.bytes()) / static_cast<double>(copies);
  }
  // A state is read and written, and each of its values takes part in three products.
  const DeltaNetConfig& net = config.delta_net;
  states_ = {
      .flops = layers_of_kind(config, Mixer::delta_net) * 6 * static_cast<double>(net.value_width() * net.key_dim),
      .bytes = 2 * static_cast<double>(cache_bytes(config, 0, cache))};
}

graph::Cost DecoderCost::of(std::int64_t sequences, const DecoderPass& pass) const {
  const std::int64_t before = pass.max_position, end = before + pass.tokens;
  const auto batch = static_cast<double>(sequences), tokens = static_cast<double>(pass.tokens);
  const double keys = full_layers_ * (keys_seen(end, end) - keys_seen(before, end)) +
                      sliding_layers_ * (keys_seen(end, window_) - keys_seen(before, window_));
  const double cache_rows = full_layers_ * static_cast<double>(end) +
                            sliding_layers_ * static_cast<double>(std::min(end, window_ + pass.tokens - 1));

  graph::Cost cost{
      .flops = batch * (tokens * (layers_.flops + states_.flops) + 4 * query_width_ * keys),
      .bytes = layers_.bytes + batch * (tokens * embedding_row_bytes_ + cache_rows * cache_row_bytes_ + states_.bytes)};
  if (experts_ > 0) cost.bytes += expert_bytes_ * graph::active_experts(experts_, chosen_, sequences * pass.tokens);
  if (pass.picks) {
    cost.flops += batch * head_.flops;
    cost.bytes += head_.bytes;
  }
  return cost;
}

}  // namespace gpubench::workloads
