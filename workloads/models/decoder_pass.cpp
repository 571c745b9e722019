// The ops of one pass through a decoder.
#include <cmath>

#include "workloads/models/decoder.hpp"

namespace gpubench::workloads {
namespace {

class DecoderForward {
 public:
  DecoderForward(const Decoder& model, const graph::Builder& builder, const DecoderState& state,
                 const DecoderPass& pass)
      : model_(model), config_(model.config()), share_(model.share()), builder_(builder), state_(state), pass_(pass) {}

  void emit() const {
    TensorId x = take_input();
    for (std::int64_t layer = share_.layers.first; layer < share_.layers.end(); ++layer) {
      const std::string name = layer_prefix(layer);
      const Mixer mixer = config_.mixers[layer];
      const DecoderState::Layer& kept = state_.layers.at(layer - share_.layers.first);
      x = mixer == Mixer::delta_net ? delta_net(name, kept, x) : attention(name, mixer, kept, x);
      x = config_.has_experts(layer) ? experts(name, x) : feed_forward(name, x);
    }
    if (!share_.partial_sums) hand_on(x, share_.rank, share_.world_size - 1);
    if (!pass_.picks) return;
    if (share_.picks()) pick_token(x);
    broadcast(state_.tokens, share_.world_size - 1);
    broadcast(state_.positions, share_.world_size - 1);
  }

 private:
  // The embedded tokens, or what the ranks before this one made of them.
  TensorId take_input() const {
    const TensorId x = builder_.temporary(share_.embeds() ? "model.embed_tokens" : "hidden_states", model_.dtype(),
                                          {state_.sequences * pass_.tokens, config_.width});
    if (share_.embeds()) {
      builder_.emit(Embed{.table = weight("model.embed_tokens"),
                          .tokens = state_.tokens,
                          .positions = state_.positions,
                          .out = x,
                          .scale = config_.embedding_scale * model_.residual_scale()});
    }
    if (share_.partial_sums) {
      broadcast(x, 0);
    } else {
      hand_on(x, 0, share_.rank);
    }
    return x;
  }

  // The transfers from each rank to the next, between these two. Every rank has them all, though most are idle.
  void hand_on(TensorId x, int first, int last) const {
    for (int from = first; from < last; ++from) {
      builder_.emit(
          Transfer{from == share_.rank ? x : TensorId{}, from + 1 == share_.rank ? x : TensorId{}, from, from + 1});
    }
  }

  void broadcast(TensorId x, int from) const {
    if (share_.world_size == 1) return;
    builder_.emit(from == share_.rank ? Transfer{.x = x, .from = from} : Transfer{.out = x, .from = from});
  }

  // x + o(attend(rope(q), rope(k), v)), where q, k and v come from norm(x).
  TensorId attention(const std::string& name, Mixer mixer, const DecoderState::Layer& cache, TensorId x) const {
    const std::string stem = name + "self_attn";
    const std::int64_t queries = share_.kv_heads.count * (config_.heads / config_.kv_heads) * config_.head_dim;
    const Rotary& rope = model_.rope(mixer);
    const TensorId frequencies = model_.frequencies().at(mixer), q = rows_like(x, stem + ".q_proj", queries);
    Attention attend{.q = q,
                     .k_cache = cache.keys,
                     .v_cache = cache.values,
                     .positions = state_.positions,
                     .max_position = pass_.max_position,
                     .scale = config_.attention_scale,
                     .window = mixer == Mixer::sliding_attention ? config_.window : 0,
                     .sinks = model_.weight(stem + ".sinks")};

    Linear qkv = normalized_linear(name + "input_layernorm", stem + ".qkv_proj", x);
    if (config_.qk_norm || config_.attention_gate || rope.dims() < config_.head_dim || cache.is_ring ||
        builder_[cache.keys].dtype != model_.dtype()) {
      qkv.out = project(qkv, stem + ".qkv_proj");
      builder_.emit(Rope{.qkv = {qkv.out, config_.attention_gate ? queries : 0},
                         .out = q,
                         .k_cache = cache.keys,
                         .v_cache = cache.values,
                         .positions = state_.positions,
                         .frequencies = frequencies,
                         .q_gain = weight(stem + ".q_norm"),
                         .k_gain = weight(stem + ".k_norm"),
                         .epsilon = config_.epsilon,
                         .scale = static_cast<float>(rope.scale)});
    } else {
      qkv.out = q;
      qkv.append = {cache.keys, cache.values, state_.positions, frequencies};
      builder_.emit(qkv);
      // To scale all of q and k is to scale their products.
      const double usual = attend.scale != 0 ? attend.scale : 1 / std::sqrt(config_.head_dim);
      if (rope.scale != 1) attend.scale = static_cast<float>(usual * rope.scale * rope.scale);
    }
    attend.out = builder_.temporary_like(q, stem);
    builder_.emit(attend);
    const TensorId attended = config_.attention_gate ? sigmoid_gated(attend.out, {qkv.out, 0}, false) : attend.out;
    return finish_half(stem + ".o_proj", attended, name + "post_attention_layernorm", x);
  }

  // x + out(norm(delta_rule(conv(q, k, v), a, b)) * silu(z)), where q, k, v, z, b and a come from norm(x).
  TensorId delta_net(const std::string& name, const DecoderState::Layer& state, TensorId x) const {
    const DeltaNetConfig& net = config_.delta_net;
    const std::string stem = name + "linear_attn";
    const auto input = [&](const std::string& stack) {
      return project(normalized_linear(name + "input_layernorm", stack, x), stack);
    };
    const TensorId all = input(stem + ".in_proj");
    const Columns b = weight(stem + ".in_proj_ba") ? Columns{input(stem + ".in_proj_ba"), 0}
                                                   : Columns{all, net.channels() + net.value_width()};
    const TensorId qkv = rows_like(x, stem + ".conv1d", net.channels());
    builder_.emit(CausalConv{.x = {all, 0},
                             .weight = weight(stem + ".conv1d"),
                             .state = state.conv,
                             .positions = state_.positions,
                             .out = qkv});
    const TensorId recalled = rows_like(x, stem, net.value_width());
    builder_.emit(GatedDeltaNet{.qkv = qkv,
                                .a = {b.tensor, b.first + net.heads},
                                .b = b,
                                .rate = model_.weight(stem + ".A_log"),
                                .dt_bias = model_.weight(stem + ".dt_bias"),
                                .state = state.recurrent,
                                .positions = state_.positions,
                                .out = recalled});
    const TensorId gated = builder_.temporary_like(recalled, stem + ".norm");
    builder_.emit(RmsNorm{.x = recalled,
                          .gain = weight(stem + ".norm"),
                          .out = gated,
                          .epsilon = config_.epsilon,
                          .gate = {all, net.channels()}});
    return project_and_add(stem + ".out_proj", gated, x);
  }

  // x + down(glu(gate, up)), where gate and up come from norm(x).
  TensorId feed_forward(const std::string& name, TensorId x) const {
    const Linear op = gate_up(name, "mlp.", x, builder_[x].rows(), share_.mlp.count);
    builder_.emit(op);
    return finish_half(name + "mlp.down_proj", op.out, name + "post_feedforward_layernorm", x);
  }

  // x + the weighted sum of such MLPs, those that the router chooses for each token.
  TensorId experts(const std::string& name, TensorId x) const {
    const ExpertsConfig& all = config_.experts;
    const std::int64_t rows = builder_[x].rows();
    const TensorId logits =
        project(normalized_linear(name + config_.mlp_norm(), name + "mlp.gate", x), name + "mlp.gate", DType::f32);
    const TopK choice{.logits = logits,
                      .ids = builder_.temporary(name + "mlp.expert_ids", DType::i32, {rows, all.chosen}),
                      .weights = builder_.temporary(name + "mlp.expert_weights", DType::f32, {rows, all.chosen}),
                      .experts = all.count,
                      .renormalize = all.renormalize};
    builder_.emit(choice);
    TensorId residual = x;
    if (all.shared_width > 0) {
      const Linear shared = gate_up(name, "mlp.shared_expert.", x, rows, all.shared_width);
      builder_.emit(shared);
      residual = project_and_add(name + "mlp.shared_expert.down_proj",
                                 sigmoid_gated(shared.out, {logits, all.count}, true), x);
    }
    const Linear up = gate_up(name, "mlp.experts.", x, rows * all.chosen, all.width);
    builder_.emit(ExpertLinear{.linear = up, .ids = choice.ids, .experts = all.count});
    Linear down = linear(name + "mlp.experts.down_proj", up.out);
    down.add = residual;
    down.out = builder_.temporary_like(x, name + "mlp.experts.down_proj");
    builder_.emit(ExpertLinear{.linear = down, .ids = choice.ids, .weights = choice.weights, .experts = all.count});
    return down.out;
  }

  Linear gate_up(const std::string& layer, const std::string& mlp, TensorId x, std::int64_t rows,
                 std::int64_t width) const {
    Linear op = normalized_linear(layer + config_.mlp_norm(), layer + mlp + "gate_up_proj", x);
    op.out = builder_.temporary(layer + mlp + "glu", model_.dtype(), {rows, width});
    op.glu = config_.glu;
    return op;
  }

  TensorId sigmoid_gated(TensorId x, Columns gate, bool per_row) const {
    const TensorId out = builder_.temporary_like(x, builder_[x].name + ".gated");
    builder_.emit(SigmoidGate{x, gate, out, per_row});
    return out;
  }

  // The last product of half a layer, its norm if the model has such, and the residual.
  TensorId finish_half(const std::string& name, TensorId x, const std::string& norm, TensorId residual) const {
    if (!config_.post_norms) return project_and_add(name, x, residual);
    const TensorId projected = project_and_add(name, x, {}), out = builder_.temporary_like(residual, norm);
    builder_.emit(
        RmsNorm{.x = projected, .gain = weight(norm), .out = out, .epsilon = config_.epsilon, .add = residual});
    return out;
  }

  void pick_token(TensorId x) const {
    TensorId last = x;
    if (pass_.tokens > 1) {
      last = builder_.temporary("last_tokens", builder_[x].dtype, {state_.sequences, config_.width});
      builder_.emit(LastRows{x, last});
    }
    Linear head = normalized_linear("model.norm", config_.tied ? "model.embed_tokens" : "lm_head", last);
    head.out = state_.logits;
    builder_.emit(head);
    builder_.emit(PickToken{state_.logits, state_.tokens, state_.positions, static_cast<std::int32_t>(pass_.tokens)});
  }

  // The residual is optional.
  TensorId project_and_add(const std::string& name, TensorId x, TensorId residual) const {
    Linear op = linear(name, x);
    if (!share_.partial_sums) {
      op.add = residual;
      return project(op, name);
    }
    // In fp32, so that the sum is rounded once, as on one device. The first rank brings the bias and the residual.
    if (share_.rank == 0 && residual) op.add = converted(residual, DType::f32);
    op.out = project(op, name + ".part", DType::f32);
    const TensorId sum = builder_.temporary_like(op.out, name);
    builder_.emit(AllReduce{.parts = {{op.out, sum}}});
    return converted(sum, model_.dtype());
  }

  // Gives the op an output for all its sums, by default of the activations' type, and emits it.
  TensorId project(Linear op, const std::string& name, std::optional<DType> type = {}) const {
    std::int64_t width = 0;
    for (const TensorId matrix : op.weights) width += builder_[matrix].rows();
    op.out = builder_.temporary(name, type.value_or(model_.dtype()), {builder_[op.x].rows(), width});
    builder_.emit(op);
    return op.out;
  }

  TensorId converted(TensorId x, DType type) const {
    if (builder_[x].dtype == type) return x;
    const TensorId out = builder_.temporary(builder_[x].name + ".converted", type, builder_[x].shape);
    builder_.emit(Convert{x, out});
    return out;
  }

  // Without its output.
  Linear linear(const std::string& name, TensorId x) const {
    return {.x = x, .weights = model_.stack(name + ".weight"), .bias = model_.weight(name + ".bias")};
  }

  Linear normalized_linear(const std::string& norm, const std::string& name, TensorId x) const {
    Linear op = linear(name, x);
    op.norm_gain = weight(norm);
    op.epsilon = config_.epsilon * model_.residual_scale() * model_.residual_scale();
    return op;
  }

  TensorId rows_like(TensorId x, const std::string& name, std::int64_t width) const {
    return builder_.temporary(name, builder_[x].dtype, {builder_[x].rows(), width});
  }

  TensorId weight(const std::string& name) const { return model_.weight(name + ".weight"); }

  const Decoder& model_;
  const DecoderConfig& config_;
  const DecoderShare& share_;
  const graph::Builder& builder_;
  const DecoderState& state_;
  const DecoderPass& pass_;
};

}  // namespace

void Decoder::emit(const graph::Builder& builder, const DecoderState& state, const DecoderPass& pass) const {
  DecoderForward(*this, builder, state, pass).emit();
}

}  // namespace gpubench::workloads
