#include "workloads/models/llama.hpp"

#include <fmt/format.h>

#include "gpubench/quantized.hpp"
#include "workloads/models/kv_cache.hpp"

namespace gpubench {
namespace {

// Emits one pass. A few rows go through fused products that read each matrix once, as it is stored; more rows
// go through the matrix library.
class Forward {
 public:
  Forward(const Llama& model, const Builder& builder, const LlamaState& state, const LlamaPass& pass)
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
  using Products = std::vector<MatVec::Product>;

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
    const MatVec::Product q = linear(name + "self_attn.q_proj", x);
    const MatVec::Product k = linear(name + "self_attn.k_proj", x);
    const MatVec::Product v = linear(name + "self_attn.v_proj", x);
    normalize_and_project(name + "input_layernorm", x, {q, k, v});

    const TensorId keys = state_.keys.at(layer - share_.layers.first);
    const TensorId values = state_.values.at(layer - share_.layers.first);
    const TensorId turned = builder_.temporary_like(q.out, name + "self_attn.rope");
    const TensorId attended = builder_.temporary_like(q.out, name + "self_attn");
    builder_.emit(RopeAppend{q.out, k.out, v.out, model_.frequencies(), state_.positions, turned, keys, values});
    builder_.emit(Attention{turned, keys, values, state_.positions, attended, pass_.max_position});
    return project_and_add(name + "self_attn.o_proj", attended, x);
  }

  // x + down(silu(gate) * up), where gate and up come from norm(x).
  TensorId feed_forward(const std::string& name, TensorId x) const {
    const std::string norm = name + "post_attention_layernorm";
    const MatVec::Product gate = linear(name + "mlp.gate_proj", x);
    TensorId gated = gate.out;
    if (is_few(x)) {
      builder_.emit(MatVec{x, weight(norm), epsilon(), {gate, parameters_of(name + "mlp.up_proj")}, true});
    } else {
      const MatVec::Product up = linear(name + "mlp.up_proj", x);
      normalize_and_project(norm, x, {gate, up});
      gated = builder_.temporary_like(gate.out, name + "mlp.swiglu");
      builder_.emit(SwiGlu{gate.out, up.out, gated});
    }
    return project_and_add(name + "mlp.down_proj", gated, x);
  }

  void pick_token(TensorId x) const {
    TensorId last = x;
    if (pass_.tokens > 1) {
      last = builder_.temporary("last_tokens", builder_[x].dtype, {state_.sequences, model_.config().width});
      builder_.emit(LastRows{x, last});
    }
    const TensorId head = weight(model_.config().tied ? "model.embed_tokens" : "lm_head");
    normalize_and_project("model.norm", last, {{.weight = head, .out = state_.logits}});
    builder_.emit(PickToken{state_.logits, state_.tokens, state_.positions, static_cast<std::int32_t>(pass_.tokens)});
  }

  void normalize_and_project(const std::string& norm, TensorId x, const Products& products) const {
    if (is_few(x)) return builder_.emit(MatVec{x, weight(norm), epsilon(), products});
    const TensorId normalized = builder_.temporary_like(x, norm);
    builder_.emit(RmsNorm{x, weight(norm), normalized, epsilon()});
    for (const MatVec::Product& product : products) multiply(normalized, product, {});
  }

  TensorId project_and_add(const std::string& name, TensorId x, TensorId residual) const {
    if (!share_.partial_sums) return project(x, linear(name, x), residual);
    // In fp32, so that the sum is rounded once, as on one device. The first member brings the bias and the residual.
    MatVec::Product part = parameters_of(name);
    part.out = builder_.temporary(name + ".part", DType::f32, builder_[residual].shape);
    project(x, part, share_.rank == 0 ? converted(residual, DType::f32) : TensorId{});
    const TensorId sum = builder_.temporary_like(part.out, name);
    builder_.emit(AllReduce{.parts = {{part.out, sum}}});
    return converted(sum, model_.dtype());
  }

  TensorId project(TensorId x, const MatVec::Product& product, TensorId add) const {
    if (is_few(x)) {
      builder_.emit(MatVec{.x = x, .products = {product}, .add = add});
    } else {
      multiply(x, product, add);
    }
    return product.out;
  }

  TensorId converted(TensorId x, DType type) const {
    if (builder_[x].dtype == type) return x;
    const TensorId out = builder_.temporary(builder_[x].name + ".converted", type, builder_[x].shape);
    builder_.emit(Convert{x, out});
    return out;
  }

  // The library takes one type, so a matrix stored in another is expanded for this product alone.
  void multiply(TensorId x, const MatVec::Product& product, TensorId add) const {
    const TensorId matrix = converted(product.weight, builder_[x].dtype);
    builder_.emit(Matmul{.a = x, .b = matrix, .out = product.out, .bias = product.bias, .add = add, .may_widen = true});
  }

  // A linear layer's parameters, and an output with x's rows and type.
  MatVec::Product linear(const std::string& name, TensorId x) const {
    MatVec::Product product = parameters_of(name);
    product.out = builder_.temporary(name, builder_[x].dtype, {builder_[x].rows(), builder_[product.weight].rows()});
    return product;
  }

  MatVec::Product parameters_of(const std::string& name) const { return {weight(name), model_.weight(name + ".bias")}; }
  TensorId weight(const std::string& name) const { return model_.weight(name + ".weight"); }
  float epsilon() const { return model_.config().epsilon; }
  bool is_few(TensorId x) const { return builder_[x].rows() <= MatVec::kMaxRows; }

  const Llama& model_;
  const LlamaShare& share_;
  const Builder& builder_;
  const LlamaState& state_;
  const LlamaPass& pass_;
};

// Without the padding of quantized rows, which nothing needs.
double stored_bytes(const LlamaWeight& weight) {
  const BlockFormat format = block_format(weight.dtype);
  return static_cast<double>(weight.elements()) / format.weights * format.bytes;
}

TensorId add_weight(const Builder& setup, const LlamaWeight& weight, const WeightPart& part,
                    std::optional<std::uint64_t> seed) {
  const Shape shape = weight.is_matrix() ? Shape{part.rows.count, part.columns.count} : Shape{part.rows.count};
  const TensorId tensor = setup.persistent(weight.name, weight.dtype, shape);
  if (!seed) return tensor;
  const std::int64_t pitch = weight.is_matrix() ? weight.shape[1] : 1;
  const Seeded whole = seeded_parameter(*seed, weight.name, weight.shape);
  setup.emit(Fill{tensor, whole.skipping(part.rows.first * pitch + part.columns.first),
                  part.columns.count < pitch ? pitch : 0});
  return tensor;
}

}  // namespace

Llama::Llama(const Builder& setup, LlamaConfig config, const std::vector<LlamaWeight>& weights, DType dtype,
             std::optional<std::uint64_t> seed, const LlamaShare& share)
    : config_(std::move(config)),
      share_(share),
      dtype_(dtype),
      frequencies_(setup.persistent("rope_frequencies", DType::f32, {config_.head_dim / 2})),
      embedding_row_bytes_(stored_bytes(weights.front()) / static_cast<double>(config_.vocabulary)) {
  for (const LlamaWeight& weight : weights) {
    if (const auto part = share_.part_of(weight, config_))
      weights_.emplace(weight.name, add_weight(setup, weight, *part, seed));
    const auto elements = static_cast<double>(weight.elements());
    parameters_ += elements;
    if (weight.role == LlamaWeight::Role::embedding) continue;
    Cost& part = weight.role == LlamaWeight::Role::head || weight.name == "model.norm.weight" ? head_ : layers_;
    part.flops += weight.is_matrix() ? 2 * elements : 0;
    part.bytes += stored_bytes(weight);
  }
}

TensorId Llama::weight(const std::string& name) const {
  const auto found = weights_.find(name);
  return found == weights_.end() ? TensorId{} : found->second;
}

LlamaState Llama::add_state(const Builder& setup, std::int64_t sequences, std::int64_t length) const {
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

void Llama::emit(const Builder& builder, const LlamaState& state, const LlamaPass& pass) const {
  Forward(*this, builder, state, pass).emit();
}

Cost Llama::cost(std::int64_t sequences, const LlamaPass& pass) const {
  const auto batch = static_cast<double>(sequences);
  const auto tokens = static_cast<double>(pass.tokens), before = static_cast<double>(pass.max_position);
  const auto query_width = static_cast<double>(config_.layers * config_.heads * config_.head_dim);
  const auto cache_row =
      static_cast<double>(2 * config_.layers * config_.kv_heads * config_.head_dim * size_of(dtype_));
  const double mean_keys = before + (tokens + 1) / 2;

  Cost cost{.flops = batch * tokens * (layers_.flops + 4 * query_width * mean_keys),
            .bytes = layers_.bytes + batch * (tokens * embedding_row_bytes_ + (before + tokens) * cache_row)};
  if (pass.picks) {
    cost.flops += batch * head_.flops;
    cost.bytes += head_.bytes;
  }
  return cost;
}

}  // namespace gpubench
