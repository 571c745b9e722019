#include "workloads/models/llama.hpp"

#include <fmt/format.h>

#include <utility>

#include "gpubench/quantized.hpp"
#include "workloads/models/kv_cache.hpp"

namespace gpubench::workloads {
namespace {

// Emits one pass.
class Forward {
 public:
  Forward(const Llama& model, const graph::Builder& builder, const LlamaState& state, const LlamaPass& pass)
      : model_(model), share_(model.share()), builder_(builder), state_(state), pass_(pass) {}

  void emit() const {
    TensorId x = take_input();
    for (std::int64_t layer = share_.layers.first; layer < share_.layers.end(); ++layer) {
      const std::string name = fmt::format("model.layers.{}.", layer);
      x = attention(name, layer, x);
      x = feed_forward(name, x);
    }
    if (!share_.partial_sums) hand_on(x, share_.rank, share_.members - 1);
    if (!pass_.picks) return;
    if (share_.picks()) pick_token(x);
    broadcast(state_.tokens, share_.members - 1);
    broadcast(state_.positions, share_.members - 1);
  }

 private:
  // The embedded tokens, or what the members before this one made of them.
  TensorId take_input() const {
    const TensorId x = builder_.temporary(share_.embeds() ? "model.embed_tokens" : "hidden_states", model_.dtype(),
                                          {state_.sequences * pass_.tokens, model_.config().width});
    if (share_.embeds()) builder_.emit(Embed{weight("model.embed_tokens"), state_.tokens, state_.positions, x});
    if (share_.partial_sums) {
      broadcast(x, 0);
    } else {
      hand_on(x, 0, share_.rank);
    }
    return x;
  }

  // The transfers from each member to the next, between these two. Every member has them all, though most are idle.
  void hand_on(TensorId x, int first, int last) const {
    for (int from = first; from < last; ++from) {
      builder_.emit(
          Transfer{from == share_.rank ? x : TensorId{}, from + 1 == share_.rank ? x : TensorId{}, from, from + 1});
    }
  }

  void broadcast(TensorId x, int from) const {
    if (share_.members == 1) return;
    builder_.emit(from == share_.rank ? Transfer{.x = x, .from = from} : Transfer{.out = x, .from = from});
  }

  // x + o(attend(rope(q), rope(k), v)), where q, k and v come from norm(x).
  TensorId attention(const std::string& name, std::int64_t layer, TensorId x) const {
    const LlamaConfig& config = model_.config();
    const TensorId keys = state_.keys.at(layer - share_.layers.first);
    const TensorId values = state_.values.at(layer - share_.layers.first);
    Linear qkv = normalized_linear(name + "input_layernorm", name + "self_attn.qkv_proj", x);
    qkv.out = rows_like(x, name + "self_attn.q_proj",
                        share_.kv_heads.count * (config.heads / config.kv_heads) * config.head_dim);
    qkv.append = {keys, values, state_.positions, model_.frequencies()};
    builder_.emit(qkv);

    const TensorId attended = builder_.temporary_like(qkv.out, name + "self_attn");
    builder_.emit(Attention{qkv.out, keys, values, state_.positions, attended, pass_.max_position});
    return project_and_add(name + "self_attn.o_proj", attended, x);
  }

  // x + down(silu(gate) * up), where gate and up come from norm(x).
  TensorId feed_forward(const std::string& name, TensorId x) const {
    Linear gate_up = normalized_linear(name + "post_attention_layernorm", name + "mlp.gate_up_proj", x);
    gate_up.out = rows_like(x, name + "mlp.swiglu", share_.mlp.count);
    gate_up.glu = Glu::swiglu;
    builder_.emit(gate_up);
    return project_and_add(name + "mlp.down_proj", gate_up.out, x);
  }

  void pick_token(TensorId x) const {
    TensorId last = x;
    if (pass_.tokens > 1) {
      last = builder_.temporary("last_tokens", builder_[x].dtype, {state_.sequences, model_.config().width});
      builder_.emit(LastRows{x, last});
    }
    Linear head = normalized_linear("model.norm", model_.config().tied ? "model.embed_tokens" : "lm_head", last);
    head.out = state_.logits;
    builder_.emit(head);
    builder_.emit(PickToken{state_.logits, state_.tokens, state_.positions, static_cast<std::int32_t>(pass_.tokens)});
  }

  TensorId project_and_add(const std::string& name, TensorId x, TensorId residual) const {
    Linear op = linear(name, x);
    if (!share_.partial_sums) {
      op.add = residual;
      op.out = builder_.temporary_like(residual, name);
      builder_.emit(op);
      return op.out;
    }
    // In fp32, so that the sum is rounded once, as on one device. The first member brings the bias and the residual.
    if (share_.rank == 0) op.add = converted(residual, DType::f32);
    op.out = builder_.temporary(name + ".part", DType::f32, builder_[residual].shape);
    builder_.emit(op);
    const TensorId sum = builder_.temporary_like(op.out, name);
    builder_.emit(AllReduce{.parts = {{op.out, sum}}});
    return converted(sum, model_.dtype());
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
    op.epsilon = model_.config().epsilon;
    return op;
  }

  TensorId rows_like(TensorId x, const std::string& name, std::int64_t width) const {
    return builder_.temporary(name, builder_[x].dtype, {builder_[x].rows(), width});
  }

  TensorId weight(const std::string& name) const { return model_.weight(name + ".weight"); }

  const Llama& model_;
  const LlamaShare& share_;
  const graph::Builder& builder_;
  const LlamaState& state_;
  const LlamaPass& pass_;
};

// Without the padding of quantized rows, which nothing needs.
double stored_bytes(const LlamaWeight& weight) {
  const BlockFormat format = block_format(weight.dtype);
  return static_cast<double>(weight.elements()) / format.weights * format.bytes;
}

// Projections of one input are stacked, so that one product computes them all.
std::string stack_name(const LlamaWeight& weight) {
  using Role = LlamaWeight::Role;
  const bool qkv = weight.role == Role::query || weight.role == Role::key || weight.role == Role::value;
  if (!qkv && weight.role != Role::up) return weight.name;
  return fmt::format("model.layers.{}.{}.{}", weight.layer, qkv ? "self_attn.qkv_proj" : "mlp.gate_up_proj",
                     weight.is_matrix() ? "weight" : "bias");
}

Fill seeded_fill(const LlamaWeight& weight, const WeightPart& part, const Llama::Placement& place, std::uint64_t seed) {
  const std::int64_t pitch = weight.is_matrix() ? weight.shape[1] : 1;
  const Seeded whole = graph::seeded_parameter(seed, weight.name, weight.shape);
  return {place.tensor, whole.skipping(part.rows.first * pitch + part.columns.first),
          part.columns.count < pitch ? pitch : 0, place.first_row, part.rows.count};
}

}  // namespace

Llama::Llama(const graph::Builder& setup, LlamaConfig config, const std::vector<LlamaWeight>& weights, DType dtype,
             std::optional<std::uint64_t> seed, const LlamaShare& share)
    : config_(std::move(config)),
      share_(share),
      dtype_(dtype),
      frequencies_(setup.persistent("rope_frequencies", DType::f32, {config_.head_dim / 2})),
      embedding_row_bytes_(stored_bytes(weights.front()) / static_cast<double>(config_.vocabulary)) {
  for (const LlamaWeight& weight : weights) {
    if (const auto part = share_.part_of(weight, config_)) {
      const Placement& place = placements_[weight.name] = add_rows(setup, weight, *part);
      if (seed) setup.emit(seeded_fill(weight, *part, place, *seed));
    }
    const auto elements = static_cast<double>(weight.elements());
    parameters_ += elements;
    if (weight.role == LlamaWeight::Role::embedding) continue;
    graph::Cost& part = weight.role == LlamaWeight::Role::head || weight.name == "model.norm.weight" ? head_ : layers_;
    part.flops += weight.is_matrix() ? 2 * elements : 0;
    part.bytes += stored_bytes(weight);
  }
}

Llama::Placement Llama::add_rows(const graph::Builder& setup, const LlamaWeight& weight, const WeightPart& part) {
  const std::string name = stack_name(weight);
  std::vector<TensorId>& stack = stacks_[name];
  if (stack.empty() || setup[stack.back()].dtype != weight.dtype) {
    stack.push_back(setup.persistent(name, weight.dtype, weight.is_matrix() ? Shape{0, part.columns.count} : Shape{0}));
  }
  std::int64_t& rows = setup.graph().tensors[static_cast<std::size_t>(stack.back().index)].shape.front();
  return {stack.back(), std::exchange(rows, rows + part.rows.count)};
}

TensorId Llama::weight(const std::string& name) const {
  const auto found = stacks_.find(name);
  return found == stacks_.end() ? TensorId{} : found->second.front();
}

LlamaState Llama::add_state(const graph::Builder& setup, std::int64_t sequences, std::int64_t length) const {
  LlamaState state{.sequences = sequences,
                   .tokens = setup.persistent("tokens", DType::i32, {sequences, length}),
                   .positions = setup.persistent("positions", DType::i32, {sequences}),
                   .logits = setup.persistent("logits", DType::f32, {sequences, config_.vocabulary})};
  const std::int64_t capacity = cache_capacity(length);
  const Shape shape = {sequences, share_.kv_heads.count, capacity, config_.head_dim};
  const Seeded zeros = Seeded::constant(0);
  for (std::int64_t layer = share_.layers.first; layer < share_.layers.end(); ++layer) {
    state.keys.push_back(setup.filled(fmt::format("model.layers.{}.keys", layer), dtype_, shape, zeros));
    state.values.push_back(setup.filled(fmt::format("model.layers.{}.values", layer), dtype_, shape, zeros));
  }
  return state;
}

void Llama::emit(const graph::Builder& builder, const LlamaState& state, const LlamaPass& pass) const {
  Forward(*this, builder, state, pass).emit();
}

graph::Cost Llama::cost(std::int64_t sequences, const LlamaPass& pass) const {
  const auto batch = static_cast<double>(sequences);
  const auto tokens = static_cast<double>(pass.tokens), before = static_cast<double>(pass.max_position);
  const auto query_width = static_cast<double>(config_.layers * config_.heads * config_.head_dim);
  const auto cache_row =
      static_cast<double>(2 * config_.layers * config_.kv_heads * config_.head_dim * size_of(dtype_));
  const double mean_keys = before + (tokens + 1) / 2;

  graph::Cost cost{.flops = batch * tokens * (layers_.flops + 4 * query_width * mean_keys),
                   .bytes = layers_.bytes + batch * (tokens * embedding_row_bytes_ + (before + tokens) * cache_row)};
  if (pass.picks) {
    cost.flops += batch * head_.flops;
    cost.bytes += head_.bytes;
  }
  return cost;
}

}  // namespace gpubench::workloads
