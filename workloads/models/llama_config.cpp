#include "workloads/models/llama_config.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gpubench/errors.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kWidest = 1 << 20;
constexpr std::int64_t kMostLayers = 1024;
constexpr std::int64_t kMostHeads = 1024;
constexpr std::int64_t kWidestHead = 1024;
constexpr std::int64_t kLongestContext = std::int64_t{1} << 40;
constexpr double kDefaultTheta = 10000;

// `head_dim_key` is optional in both kinds of file.
void settle_heads(LlamaConfig& config, const ModelSettings& settings, const std::string& head_dim_key) {
  if (config.heads % config.kv_heads != 0) {
    throw BadInput(fmt::format("its {} attention heads cannot be shared evenly among {} key-value heads", config.heads,
                               config.kv_heads));
  }
  if (!settings.has(head_dim_key) && config.width % config.heads != 0) {
    throw BadInput(fmt::format("its width of {} cannot be split among {} attention heads", config.width, config.heads));
  }
  config.head_dim = settings.integer(head_dim_key, 2, kWidestHead, config.width / config.heads);
  if (config.head_dim % 2 != 0 || config.head_dim > kWidestHead) {
    throw BadInput(
        fmt::format("its heads are {} wide; they must be even and at most {}", config.head_dim, kWidestHead));
  }
}

// `scale` gives the factor for one unscaled frequency.
template <class Scale>
std::vector<float> rope_frequencies(std::int64_t head_dim, double theta, const Scale& scale) {
  std::vector<float> frequencies;
  for (std::int64_t j = 0; j < head_dim / 2; ++j) {
    const double plain = std::pow(theta, -2.0 * static_cast<double>(j) / static_cast<double>(head_dim));
    frequencies.push_back(static_cast<float>(plain * scale(plain)));
  }
  return frequencies;
}

BadInput unknown_scaling(const std::string& type) {
  return BadInput{fmt::format("RoPE scaling {} is not supported; llama3 and linear are", in_quotes(type))};
}

// transformers 4 writes rope_theta and rope_scaling; version 5 gathers them in rope_parameters.
std::string rope_group(const ModelSettings& settings) {
  return settings.has("rope_scaling") ? "rope_scaling." : "rope_parameters.";
}

std::vector<float> json_frequencies(const ModelSettings& settings, std::int64_t head_dim, double theta) {
  const std::string group = rope_group(settings);
  for (const std::string& key : {group + "partial_rotary_factor", std::string("partial_rotary_factor")}) {
    if (settings.positive(key, 1) != 1) throw BadInput("a 'partial_rotary_factor' other than 1 is not supported");
  }
  const std::string type = settings.text(group + "rope_type", settings.text(group + "type", "default"));
  if (type == "default") return rope_frequencies(head_dim, theta, [](double) { return 1.0; });
  if (type != "linear" && type != "llama3") throw unknown_scaling(type);

  const double factor = settings.positive(group + "factor");
  if (type == "linear") return rope_frequencies(head_dim, theta, [&](double) { return 1 / factor; });
  const double low = settings.positive(group + "low_freq_factor");
  const double high = settings.positive(group + "high_freq_factor");
  const double context = settings.positive(group + "original_max_position_embeddings");
  if (high <= low) throw BadInput("'high_freq_factor' must be above 'low_freq_factor'");
  return rope_frequencies(head_dim, theta, [&](double frequency) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    return kept + (1 - kept) / factor;
  });
}

// The fallbacks here and below are those of transformers.
std::int64_t json_window(const ModelSettings& settings, const std::string& family, std::int64_t layers) {
  const bool slides = family == "mistral" || (family == "qwen2" && settings.flag("use_sliding_window", false) &&
                                              settings.integer("max_window_layers", 0, kWidest, 28) < layers);
  if (!slides) return 0;
  return settings.integer("sliding_window", 1, kLongestContext, settings.mentions("sliding_window") ? 0 : 4096);
}

}  // namespace

LlamaConfig config_from_json(const ModelSettings& settings) {
  const std::string family = settings.text("model_type", "llama");
  if (family != "llama" && family != "mistral" && family != "qwen2") {
    throw BadInput(fmt::format("architecture {} is not supported; llama, mistral and qwen2 are", in_quotes(family)));
  }
  if (const std::string activation = settings.text("hidden_act", "silu"); activation != "silu") {
    throw BadInput(fmt::format("activation {} is not supported; silu is", in_quotes(activation)));
  }
  LlamaConfig config;
  config.width = settings.integer("hidden_size", 1, kWidest);
  config.mlp_width = settings.integer("intermediate_size", 1, kWidest);
  config.layers = settings.integer("num_hidden_layers", 1, kMostLayers);
  config.vocabulary = settings.integer("vocab_size", 1, kLargestVocabulary);
  config.heads = settings.integer("num_attention_heads", 1, kMostHeads);
  const bool usual_groups = family == "mistral" && !settings.mentions("num_key_value_heads");
  config.kv_heads = settings.integer("num_key_value_heads", 1, kMostHeads, usual_groups ? 8 : config.heads);
  settle_heads(config, settings, "head_dim");
  config.trained_context = settings.integer("max_position_embeddings", 1, kLongestContext, 0);
  config.window = json_window(settings, family, config.layers);
  config.epsilon = static_cast<float>(settings.positive("rms_norm_eps", 1e-6));
  config.tied = settings.flag("tie_word_embeddings", false);
  config.output_bias = family == "llama" && settings.flag("attention_bias", false);
  config.qkv_bias = family == "qwen2" || config.output_bias;
  config.mlp_bias = family == "llama" && settings.flag("mlp_bias", false);
  config.rope_theta =
      settings.positive(rope_group(settings) + "rope_theta", settings.positive("rope_theta", kDefaultTheta));
  config.frequencies = json_frequencies(settings, config.head_dim, config.rope_theta);
  return config;
}

LlamaConfig config_from_gguf(const ModelSettings& settings) {
  const std::string family = settings.text("general.architecture");
  if (family != "llama" && family != "qwen2") {
    throw BadInput(
        fmt::format("architecture {} is not supported; llama (Mistral too) and qwen2 are", in_quotes(family)));
  }
  const auto key = [&](std::string_view name) { return fmt::format("{}.{}", family, name); };
  if (settings.integer(key("expert_count"), 0, kWidest, 0) > 0) {
    throw BadInput("a mixture of experts, such as Mixtral, is not supported");
  }
  LlamaConfig config;
  config.width = settings.integer(key("embedding_length"), 1, kWidest);
  config.mlp_width = settings.integer(key("feed_forward_length"), 1, kWidest);
  config.layers = settings.integer(key("block_count"), 1, kMostLayers);
  config.heads = settings.integer(key("attention.head_count"), 1, kMostHeads);
  config.kv_heads = settings.integer(key("attention.head_count_kv"), 1, kMostHeads, config.heads);
  settle_heads(config, settings, key("attention.key_length"));
  for (const std::string& other : {key("attention.value_length"), key("rope.dimension_count")}) {
    if (settings.integer(other, 1, kWidest, config.head_dim) != config.head_dim) {
      throw BadInput(fmt::format("a '{}' other than the heads' width of {} is not supported", other, config.head_dim));
    }
  }
  config.trained_context = settings.integer(key("context_length"), 0, kLongestContext, 0);
  config.window = settings.integer(key("attention.sliding_window"), 0, kLongestContext, 0);
  config.epsilon = static_cast<float>(settings.positive(key("attention.layer_norm_rms_epsilon")));

  const std::string scaling = settings.text(key("rope.scaling.type"), "linear");
  if (scaling != "linear" && scaling != "none") throw unknown_scaling(scaling);
  const double factor =
      scaling == "none" ? 1
                        : settings.positive(key("rope.scaling.factor"), settings.positive(key("rope.scale_linear"), 1));
  config.rope_theta = settings.positive(key("rope.freq_base"), kDefaultTheta);
  config.frequencies = rope_frequencies(config.head_dim, config.rope_theta, [&](double) { return 1 / factor; });
  return config;
}

std::vector<LlamaWeight> list_weights(const LlamaConfig& config) {
  using Role = LlamaWeight::Role;
  const std::int64_t width = config.width;
  const std::int64_t query_width = config.heads * config.head_dim;
  const std::int64_t kv_width = config.kv_heads * config.head_dim;
  const Shape table = {config.vocabulary, width};

  std::vector<LlamaWeight> weights = {
      {"model.embed_tokens.weight", "token_embd.weight", table, config.tied ? Role::head : Role::embedding}};
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    const auto add = [&](const char* name, const char* gguf_name, const Shape& shape, Role role, bool bias) {
      const std::string stem = fmt::format("model.layers.{}.{}", layer, name);
      const std::string gguf_stem = fmt::format("blk.{}.{}", layer, gguf_name);
      weights.push_back({stem + ".weight", gguf_stem + ".weight", shape, role, layer});
      if (bias) weights.push_back({stem + ".bias", gguf_stem + ".bias", {shape[0]}, role, layer});
    };
    add("input_layernorm", "attn_norm", {width}, Role::other, false);
    add("self_attn.q_proj", "attn_q", {query_width, width}, Role::query, config.qkv_bias);
    add("self_attn.k_proj", "attn_k", {kv_width, width}, Role::key, config.qkv_bias);
    add("self_attn.v_proj", "attn_v", {kv_width, width}, Role::value, config.qkv_bias);
    add("self_attn.o_proj", "attn_output", {width, query_width}, Role::output, config.output_bias);
    add("post_attention_layernorm", "ffn_norm", {width}, Role::other, false);
    add("mlp.gate_proj", "ffn_gate", {config.mlp_width, width}, Role::up, config.mlp_bias);
    add("mlp.up_proj", "ffn_up", {config.mlp_width, width}, Role::up, config.mlp_bias);
    add("mlp.down_proj", "ffn_down", {width, config.mlp_width}, Role::down, config.mlp_bias);
  }
  weights.push_back({"model.norm.weight", "output_norm.weight", {width}});
  if (!config.tied) weights.push_back({"lm_head.weight", "output.weight", table, Role::head});
  return weights;
}

}  // namespace gpubench::workloads
