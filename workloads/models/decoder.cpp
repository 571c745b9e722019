#include "workloads/models/decoder.hpp"

#include <algorithm>
#include <utility>

#include "workloads/models/kv_cache.hpp"

namespace gpubench::workloads {

Decoder::Decoder(const graph::Builder& setup, DecoderConfig config, const std::vector<DecoderWeight>& weights,
                 Types types, std::optional<std::uint64_t> seed, const DecoderShare& share)
    : config_(std::move(config)),
      share_(share),
      types_(types),
      parameters_(parameter_count(weights)),
      cost_(config_, weights, types.cache) {
  for (const Mixer mixer : config_.mixers) {
    if (mixer == Mixer::delta_net || frequencies_.contains(mixer)) continue;
    frequencies_[mixer] = setup.persistent("rope_frequencies", DType::f32, {rope(mixer).dims() / 2});
  }
  for (const DecoderWeight& weight : weights) {
    const std::optional<WeightPart> part = share_.part_of(weight, config_);
    if (!part) continue;
    const Placement& place = placements_[weight.name] = add_rows(setup, weight, *part);
    if (!seed) continue;
    const std::int64_t pitch = weight.columns();
    setup.emit(Fill{place.tensor,
                    seeded_weight(config_, weight, *seed).skipping(part->rows.first * pitch + part->columns.first),
                    part->columns.count < pitch ? pitch : 0, place.first_row, part->rows.count});
  }
  if (residual_scale() != 1) scale_post_norms(setup);
}

void Decoder::scale_post_norms(const graph::Builder& setup) {
  const TensorId zeros = setup.filled("zeros", DType::f32, {config_.width}, Seeded::constant(0));
  for (std::int64_t layer = share_.layers.first; layer < share_.layers.end(); ++layer) {
    for (const char* norm : {"post_attention_layernorm.weight", "post_feedforward_layernorm.weight"}) {
      const std::string name = layer_prefix(layer) + norm;
      const TensorId scaled = setup.persistent(name + ".scaled", DType::f32, {config_.width});
      setup.emit(Add{zeros, std::exchange(stacks_.at(name).front(), scaled), scaled, residual_scale()});
    }
  }
}

Decoder::Placement Decoder::add_rows(const graph::Builder& setup, const DecoderWeight& weight, const WeightPart& part) {
  std::string name = weight.stack;
  // Many files keep DeltaNet's two small matrices real. Stacked with them, the large ones would lose their quantized
  // product.
  if (weight.role == WeightRole::delta_rate && weight.is_matrix()) {
    const std::string apart = layer_prefix(weight.layer) + "linear_attn.in_proj_ba.weight";
    const bool is_first = weight.name.ends_with("in_proj_b.weight");
    if (is_first ? is_quantized(weight.dtype) != is_quantized(setup[stack(name).front()].dtype)
                 : stacks_.contains(apart))
      name = apart;
  }
  std::vector<TensorId>& tensors = stacks_[name];
  if (tensors.empty() || setup[tensors.back()].dtype != weight.dtype) {
    tensors.push_back(
        setup.persistent(name, weight.dtype, weight.is_matrix() ? Shape{0, part.columns.count} : Shape{0}));
  }
  std::int64_t& rows = setup.graph().tensors[static_cast<std::size_t>(tensors.back().index)].shape.front();
  return {tensors.back(), std::exchange(rows, rows + part.rows.count)};
}

TensorId Decoder::weight(const std::string& name) const {
  const auto found = stacks_.find(name);
  return found == stacks_.end() ? TensorId{} : found->second.front();
}

DecoderState Decoder::add_state(const graph::Builder& setup, std::int64_t sequences, std::int64_t length,
                                std::int64_t longest_pass) const {
  DecoderState state{.sequences = sequences,
                     .tokens = setup.persistent("tokens", DType::i32, {sequences, length}),
                     .positions = setup.persistent("positions", DType::i32, {sequences}),
                     .logits = setup.persistent("logits", DType::f32, {sequences, config_.vocabulary})};
  constexpr std::int64_t kGranule = Attention::kRingGranule;
  const std::int64_t ring = (config_.window + longest_pass - 1 + kGranule - 1) / kGranule * kGranule;
  const DeltaNetConfig& net = config_.delta_net;
  for (std::int64_t index = share_.layers.first; index < share_.layers.end(); ++index) {
    const auto zeros = [&](const char* name, DType type, const Shape& shape) {
      return setup.filled(layer_prefix(index) + name, type, shape, Seeded::constant(0));
    };
    DecoderState::Layer& layer = state.layers.emplace_back();
    if (config_.mixers[index] == Mixer::delta_net) {
      layer.conv = zeros("conv_state", DType::f32, {sequences, net.taps - 1, net.channels()});
      layer.recurrent = zeros("recurrent_state", DType::f32, {sequences, net.heads, net.value_dim, net.key_dim});
      continue;
    }
    layer.is_ring = config_.mixers[index] == Mixer::sliding_attention && ring < cache_capacity(length);
    const Shape shape = {sequences, share_.kv_heads.count, layer.is_ring ? ring : cache_capacity(length),
                         config_.head_dim};
    layer.keys = zeros("keys", types_.cache, shape);
    layer.values = zeros("values", types_.cache, shape);
  }
  return state;
}

}  // namespace gpubench::workloads
