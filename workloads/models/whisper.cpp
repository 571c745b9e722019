#include "workloads/models/whisper.hpp"

#include <fmt/format.h>

#include "workloads/models/kv_cache.hpp"

namespace gpubench {
namespace {

constexpr float kEpsilon = 1e-5F;

std::string layer_name(std::string_view side, std::int64_t layer) {
  return fmt::format("model.{}.layers.{}.", side, layer);
}

// The parts that encoder and decoder share. One row goes through fused products; more go through the matrix library.
class Layers {
 public:
  using Products = std::vector<MatVec::Product>;

  Layers(const Builder& builder, const WhisperWeights& weights) : builder_(builder), weights_(weights) {}

  // A linear layer's parameters, and an output with x's rows and type.
  MatVec::Product linear(const std::string& name, TensorId x) const {
    const TensorId matrix = weights_[name + ".weight"];
    return {matrix, weights_[name + ".bias"],
            builder_.temporary(name, weights_.dtype(), {builder_[x].rows(), builder_[matrix].rows()})};
  }

  void multiply(TensorId x, const MatVec::Product& product, Activation activation = {}, TensorId add = {}) const {
    builder_.emit(Matmul{.a = x,
                         .b = product.weight,
                         .out = product.out,
                         .bias = product.bias,
                         .add = add,
                         .may_widen = true,
                         .activation = activation});
  }

  void normalize(const std::string& norm, TensorId x, TensorId y) const {
    builder_.emit(LayerNorm{
        .x = x, .gain = weights_[norm + ".weight"], .bias = weights_[norm + ".bias"], .y = y, .epsilon = kEpsilon});
  }

  void normalize_and_project(const std::string& norm, TensorId x, const Products& products,
                             Activation activation = {}) const {
    if (builder_[x].rows() == 1) {
      return builder_.emit(MatVec{.x = x,
                                  .norm_gain = weights_[norm + ".weight"],
                                  .epsilon = kEpsilon,
                                  .products = products,
                                  .norm_bias = weights_[norm + ".bias"],
                                  .activation = activation});
    }
    const TensorId normalized = builder_.temporary_like(x, norm);
    normalize(norm, x, normalized);
    for (const MatVec::Product& product : products) multiply(normalized, product, activation);
  }

  TensorId project_and_add(const std::string& name, TensorId x, TensorId residual) const {
    const MatVec::Product product = linear(name, x);
    if (builder_[x].rows() <= MatVec::kMaxRows) {
      builder_.emit(MatVec{.x = x, .products = {product}, .add = residual});
    } else {
      multiply(x, product, Activation::none, residual);
    }
    return product.out;
  }

  // x + fc2(gelu(fc1(norm(x))))
  TensorId feed_forward(const std::string& layer, TensorId x) const {
    const MatVec::Product hidden = linear(layer + "fc1", x);
    normalize_and_project(layer + "final_layer_norm", x, {hidden}, Activation::gelu);
    return project_and_add(layer + "fc2", hidden.out, x);
  }

  // gelu(conv(x)), as [1, frames, width].
  TensorId convolve(const std::string& name, TensorId x, std::int64_t frames, int stride) const {
    const TensorId filters = weights_[name + ".weight"];
    const TensorId windows = builder_.temporary(name + ".in", weights_.dtype(), {frames, builder_[filters].columns()});
    const TensorId out = builder_.temporary(name, weights_.dtype(), {1, frames, weights_.config().width});
    builder_.emit(Unfold{.x = x, .out = windows, .width = WhisperConfig::kTaps, .stride = stride, .pad = 1});
    multiply(windows, {filters, weights_[name + ".bias"], out}, Activation::gelu);
    return out;
  }

  // Where `positions` is empty, over all of the cache.
  TensorId attend_and_add(const std::string& name, TensorId q, const WhisperState::Cache& cache, TensorId positions,
                          std::int64_t max_position, TensorId residual) const {
    const TensorId attended = builder_.temporary_like(q, name);
    builder_.emit(Attention{q, cache.keys, cache.values, positions, attended, max_position});
    return project_and_add(name + ".out_proj", attended, residual);
  }

  void append(TensorId k, TensorId v, TensorId position, const WhisperState::Cache& cache) const {
    builder_.emit(RopeAppend{.k = k, .v = v, .positions = position, .k_cache = cache.keys, .v_cache = cache.values});
  }

 private:
  const Builder& builder_;
  const WhisperWeights& weights_;
};

TensorId decoder_layer(const Layers& layers, const WhisperState& state, std::int64_t layer, std::int64_t max_position,
                       TensorId x) {
  const std::string name = layer_name("decoder", layer);
  const MatVec::Product q = layers.linear(name + "self_attn.q_proj", x);
  const MatVec::Product k = layers.linear(name + "self_attn.k_proj", x);
  const MatVec::Product v = layers.linear(name + "self_attn.v_proj", x);
  layers.normalize_and_project(name + "self_attn_layer_norm", x, {q, k, v});
  layers.append(k.out, v.out, state.position, state.own.at(layer));
  x = layers.attend_and_add(name + "self_attn", q.out, state.own.at(layer), state.position, max_position, x);

  const MatVec::Product cross_q = layers.linear(name + "encoder_attn.q_proj", x);
  layers.normalize_and_project(name + "encoder_attn_layer_norm", x, {cross_q});
  x = layers.attend_and_add(name + "encoder_attn", cross_q.out, state.cross.at(layer), {}, 0, x);
  return layers.feed_forward(name, x);
}

}  // namespace

WhisperState add_whisper_state(const Builder& setup, const WhisperWeights& weights, std::int64_t length) {
  const WhisperConfig& config = weights.config();
  WhisperState state{.encoded = setup.persistent("encoded", weights.dtype(), {config.encoder.positions, config.width}),
                     .tokens = setup.persistent("tokens", DType::i32, {1, length}),
                     .position = setup.persistent("position", DType::i32, {1}),
                     .logits = setup.persistent("logits", DType::f32, {1, config.vocabulary})};
  const auto cache = [&](const std::string& name, std::int64_t capacity) {
    const Shape shape = {1, config.decoder.heads, capacity, config.width / config.decoder.heads};
    return WhisperState::Cache{setup.filled(name + ".keys", weights.dtype(), shape, Seeded::constant(0)),
                               setup.filled(name + ".values", weights.dtype(), shape, Seeded::constant(0))};
  };
  const std::int64_t capacity = cache_capacity(length);
  for (std::int64_t layer = 0; layer < config.decoder.layers; ++layer) {
    state.own.push_back(cache(layer_name("decoder", layer) + "self_attn", capacity));
    state.cross.push_back(cache(layer_name("decoder", layer) + "encoder_attn", config.encoder.positions));
  }
  return state;
}

void emit_encoder(const Builder& builder, const WhisperWeights& weights, const WhisperState& state, TensorId mel) {
  const Layers layers(builder, weights);
  const WhisperConfig::Stack& stack = weights.config().encoder;
  const TensorId fine = layers.convolve("model.encoder.conv1", mel, 2 * stack.positions, 1);
  const TensorId coarse = layers.convolve("model.encoder.conv2", fine, stack.positions, 2);
  TensorId x = builder.temporary_like(state.encoded, "model.encoder.embed_positions");
  builder.emit(AddPositions{.x = coarse, .table = weights["model.encoder.embed_positions.weight"], .out = x});
  for (std::int64_t layer = 0; layer < stack.layers; ++layer) {
    const std::string name = layer_name("encoder", layer);
    const MatVec::Product qkv = layers.linear(name + "self_attn.qkv_proj", x);
    layers.normalize_and_project(name + "self_attn_layer_norm", x, {qkv});
    const TensorId attended = builder.temporary_like(x, name + "self_attn");
    builder.emit(SelfAttention{.qkv = qkv.out, .out = attended, .heads = stack.heads});
    x = layers.project_and_add(name + "self_attn.out_proj", attended, x);
    x = layers.feed_forward(name, x);
  }
  layers.normalize("model.encoder.layer_norm", x, state.encoded);
}

void emit_cross_caches(const Builder& builder, const WhisperWeights& weights, const WhisperState& state) {
  const Layers layers(builder, weights);
  builder.emit(Fill{state.position, Seeded::constant(0)});
  for (std::int64_t layer = 0; layer < weights.config().decoder.layers; ++layer) {
    const MatVec::Product k = layers.linear(layer_name("decoder", layer) + "encoder_attn.k_proj", state.encoded);
    const MatVec::Product v = layers.linear(layer_name("decoder", layer) + "encoder_attn.v_proj", state.encoded);
    layers.multiply(state.encoded, k);
    layers.multiply(state.encoded, v);
    layers.append(k.out, v.out, state.position, state.cross.at(layer));
  }
}

void emit_decoder(const Builder& builder, const WhisperWeights& weights, const WhisperState& state, std::int64_t tokens,
                  std::int64_t max_position) {
  const Layers layers(builder, weights);
  const WhisperConfig& config = weights.config();
  const TensorId table = weights["model.decoder.embed_tokens.weight"];
  TensorId x = builder.temporary("model.decoder.embed_tokens", weights.dtype(), {tokens, config.width});
  builder.emit(Embed{table, state.tokens, state.position, x, weights["model.decoder.embed_positions.weight"]});
  for (std::int64_t layer = 0; layer < config.decoder.layers; ++layer) {
    x = decoder_layer(layers, state, layer, max_position, x);
  }
  if (tokens > 1) {
    const TensorId last = builder.temporary("last_token", weights.dtype(), {1, config.width});
    builder.emit(LastRows{x, last});
    x = last;
  }
  const TensorId head = config.tied ? table : weights["proj_out.weight"];
  layers.normalize_and_project("model.decoder.layer_norm", x, {{.weight = head, .out = state.logits}});
  builder.emit(PickToken{state.logits, state.tokens, state.position, static_cast<std::int32_t>(tokens)});
}

}  // namespace gpubench
