#include "workloads/models/whisper.hpp"

#include <fmt/format.h>

#include "workloads/models/kv_cache.hpp"

namespace gpubench::workloads {
namespace {

constexpr float kEpsilon = 1e-5F;

std::string layer_name(std::string_view side, std::int64_t layer) {
  return fmt::format("model.{}.layers.{}.", side, layer);
}

// The encoder's many rows take plain matrix products.
class EncoderLayers {
 public:
  EncoderLayers(const graph::Builder& builder, const WhisperWeights& weights) : builder_(builder), weights_(weights) {}

  // gelu(conv(x)), as [1, frames, width].
  TensorId convolve(const std::string& name, TensorId x, std::int64_t frames, int stride) const {
    const TensorId filters = weights_[name + ".weight"];
    const TensorId windows = builder_.temporary(name + ".in", weights_.dtype(), {frames, builder_[filters].columns()});
    builder_.emit(Unfold{.x = x, .out = windows, .width = WhisperConfig::kTaps, .stride = stride, .pad = 1});
    return multiply(name, windows, {1, frames, weights_.config().width}, Activation::gelu, {});
  }

  TensorId normalize(const std::string& norm, TensorId x, TensorId y) const {
    builder_.emit(LayerNorm{
        .x = x, .gain = weights_[norm + ".weight"], .bias = weights_[norm + ".bias"], .y = y, .epsilon = kEpsilon});
    return y;
  }

  TensorId layer(const std::string& name, TensorId x) const {
    const TensorId qkv = project(name + "self_attn.qkv_proj", normalize(name + "self_attn_layer_norm", x));
    const TensorId attended = builder_.temporary_like(x, name + "self_attn");
    builder_.emit(SelfAttention{.qkv = qkv, .out = attended, .heads = weights_.config().encoder.heads});
    x = project(name + "self_attn.out_proj", attended, Activation::none, x);
    const TensorId hidden = project(name + "fc1", normalize(name + "final_layer_norm", x), Activation::gelu);
    return project(name + "fc2", hidden, Activation::none, x);
  }

 private:
  TensorId normalize(const std::string& norm, TensorId x) const {
    return normalize(norm, x, builder_.temporary_like(x, norm));
  }

  TensorId project(const std::string& name, TensorId x, Activation activation = {}, TensorId add = {}) const {
    return multiply(name, x, {builder_[x].rows(), builder_[weights_[name + ".weight"]].rows()}, activation, add);
  }

  TensorId multiply(const std::string& name, TensorId x, Shape shape, Activation activation, TensorId add) const {
    const TensorId out = builder_.temporary(name, weights_.dtype(), std::move(shape));
    builder_.emit(Matmul{.a = x,
                         .b = weights_[name + ".weight"],
                         .out = out,
                         .bias = weights_[name + ".bias"],
                         .add = add,
                         .may_widen = true,
                         .activation = activation});
    return out;
  }

  const graph::Builder& builder_;
  const WhisperWeights& weights_;
};

// Without its output.
Linear linear(const WhisperWeights& weights, const std::string& name, TensorId x) {
  return {.x = x, .weights = {weights[name + ".weight"]}, .bias = weights[name + ".bias"]};
}

Linear after_norm(const WhisperWeights& weights, const std::string& norm, Linear op) {
  op.norm_gain = weights[norm + ".weight"];
  op.norm_bias = weights[norm + ".bias"];
  op.epsilon = kEpsilon;
  return op;
}

TensorId decoder_layer(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state,
                       std::int64_t layer, std::int64_t max_position, TensorId x) {
  const std::string name = layer_name("decoder", layer);
  const auto normalized = [&](const std::string& norm, const std::string& projection, std::int64_t width) {
    Linear op = after_norm(weights, name + norm, linear(weights, name + projection, x));
    op.out = builder.temporary(name + projection, weights.dtype(), {builder[x].rows(), width});
    return op;
  };
  const auto project_and_add = [&](const std::string& projection, TensorId input) {
    Linear op = linear(weights, name + projection, input);
    op.add = x;
    op.out = builder.temporary_like(x, name + projection);
    builder.emit(op);
    return op.out;
  };
  // Where `positions` is empty, over all of the cache.
  const auto attend = [&](const std::string& attention, const Linear& query, const WhisperState::Cache& cache,
                          TensorId positions) {
    builder.emit(query);
    const TensorId attended = builder.temporary_like(x, name + attention);
    builder.emit(Attention{query.out, cache.keys, cache.values, positions, attended, positions ? max_position : 0});
    return project_and_add(attention + ".out_proj", attended);
  };

  const std::int64_t width = weights.config().width;
  const WhisperState::Cache& own = state.own.at(layer);
  Linear qkv = normalized("self_attn_layer_norm", "self_attn.qkv_proj", width);
  qkv.append = {own.keys, own.values, state.position};
  x = attend("self_attn", qkv, own, state.position);
  x = attend("encoder_attn", normalized("encoder_attn_layer_norm", "encoder_attn.q_proj", width), state.cross.at(layer),
             {});

  Linear hidden = normalized("final_layer_norm", "fc1", builder[weights[name + "fc1.weight"]].rows());
  hidden.activation = Activation::gelu;
  builder.emit(hidden);
  return project_and_add("fc2", hidden.out);
}

}  // namespace

WhisperState add_whisper_state(const graph::Builder& setup, const WhisperWeights& weights, std::int64_t length) {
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

void emit_encoder(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state,
                  TensorId mel) {
  const EncoderLayers layers(builder, weights);
  const WhisperConfig::Stack& stack = weights.config().encoder;
  const TensorId fine = layers.convolve("model.encoder.conv1", mel, 2 * stack.positions, 1);
  const TensorId coarse = layers.convolve("model.encoder.conv2", fine, stack.positions, 2);
  TensorId x = builder.temporary_like(state.encoded, "model.encoder.embed_positions");
  builder.emit(AddPositions{.x = coarse, .table = weights["model.encoder.embed_positions.weight"], .out = x});
  for (std::int64_t layer = 0; layer < stack.layers; ++layer) x = layers.layer(layer_name("encoder", layer), x);
  layers.normalize("model.encoder.layer_norm", x, state.encoded);
}

void emit_cross_caches(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state) {
  builder.emit(Fill{state.position, Seeded::constant(0)});
  for (std::int64_t layer = 0; layer < weights.config().decoder.layers; ++layer) {
    Linear kv = linear(weights, layer_name("decoder", layer) + "encoder_attn.kv_proj", state.encoded);
    kv.append = {state.cross.at(layer).keys, state.cross.at(layer).values, state.position};
    builder.emit(kv);
  }
}

void emit_decoder(const graph::Builder& builder, const WhisperWeights& weights, const WhisperState& state,
                  std::int64_t tokens, std::int64_t max_position) {
  const WhisperConfig& config = weights.config();
  const TensorId table = weights["model.decoder.embed_tokens.weight"];
  TensorId x = builder.temporary("model.decoder.embed_tokens", weights.dtype(), {tokens, config.width});
  builder.emit(Embed{table, state.tokens, state.position, x, weights["model.decoder.embed_positions.weight"]});
  for (std::int64_t layer = 0; layer < config.decoder.layers; ++layer) {
    x = decoder_layer(builder, weights, state, layer, max_position, x);
  }
  if (tokens > 1) {
    const TensorId last = builder.temporary("last_token", weights.dtype(), {1, config.width});
    builder.emit(LastRows{x, last});
    x = last;
  }
  const TensorId head = config.tied ? table : weights["proj_out.weight"];
  builder.emit(after_norm(weights, "model.decoder.layer_norm", {.x = x, .weights = {head}, .out = state.logits}));
  builder.emit(PickToken{state.logits, state.tokens, state.position, static_cast<std::int32_t>(tokens)});
}

}  // namespace gpubench::workloads
