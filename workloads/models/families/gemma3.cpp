// Gemma 3: a norm before and after each half of a layer, a GELU gate, scaled embeddings, and five local layers, with a
// RoPE of their own, to each global one.
#include <algorithm>
#include <cmath>

#include "workloads/models/family.hpp"

namespace gpubench::workloads::gemma3 {
namespace {

constexpr std::int64_t kPeriod = 6;
constexpr double kLocalTheta = 1e4, kGlobalTheta = 1e6;

void describe(DecoderConfig& config) {
  config.qk_norm = config.post_norms = config.safetensors.zero_centered_norms = true;
  config.glu = Glu::geglu;
  config.embedding_scale = std::sqrt(static_cast<float>(config.width));
}

DecoderConfig from_json(const ModelSettings& given, const std::string& /*model_type*/) {
  // The published configs leave out whatever has its default.
  const ModelSettings settings = given.with_defaults(
      {{"vocab_size", 262208L},
       {"hidden_size", 2304L},
       {"intermediate_size", 9216L},
       {"num_hidden_layers", 26L},
       {"num_attention_heads", 8L},
       {"num_key_value_heads", 4L},
       {"head_dim", 256L},
       {"sliding_window", 4096L},
       {"max_position_embeddings", 131072L},
       {"rope_theta", kGlobalTheta},
       {"tie_word_embeddings", true},
       {"rope_parameters.sliding_attention.rope_theta", given.positive("rope_local_base_freq", kLocalTheta)}});
  for (const char* key : {"attn_logit_softcapping", "final_logit_softcapping"}) {
    if (settings.has(key)) throw unsupported_setting(settings, key);
  }
  if (settings.flag("use_bidirectional_attention", false))
    throw unsupported_setting(settings, "use_bidirectional_attention");
  if (settings.text("hidden_activation", "gelu_pytorch_tanh") != "gelu_pytorch_tanh")
    throw unsupported_setting(settings, "hidden_activation");

  DecoderConfig config = json_decoder(settings, "gemma3");
  describe(config);
  config.qkv_bias = config.output_bias = settings.flag("attention_bias", false);
  config.attention_scale = static_cast<float>(1 / std::sqrt(settings.positive("query_pre_attn_scalar", 256)));
  config.sliding_rope = rotary_from_json(settings, "rope_parameters.sliding_attention", config.head_dim);
  const std::int64_t period = settings.integer("sliding_window_pattern", 1, kWidest, kPeriod);
  read_json_layers(config, settings, [&](std::int64_t layer) { return (layer + 1) % period != 0; });
  return config;
}

// Ollama's files have other names for the bases, and may leave out the scaling of the models with a long context.
ModelSettings with_ollama_defaults(const ModelSettings& given, std::int64_t context) {
  const ModelSettings settings =
      given.with_defaults({{"rope.freq_base", given.positive("rope.global.freq_base", kGlobalTheta)},
                           {"rope.freq_base_swa", given.positive("rope.local.freq_base", kLocalTheta)}});
  const bool is_ollamas = given.has("mm.tokens_per_image") || given.has("rope.global.freq_base") ||
                          !given.has("attention.layer_norm_rms_epsilon");
  return is_ollamas && context >= 131072 ? settings.with_defaults({{"rope.scaling.factor", 8.0}}) : settings;
}

void from_gguf(DecoderConfig& config, const ModelSettings& given) {
  const ModelSettings settings = with_ollama_defaults(given, config.trained_context);
  if (settings.has("final_logit_softcapping") && settings.numbers("final_logit_softcapping") != std::vector{0.0})
    throw unsupported_setting(settings, "final_logit_softcapping");
  describe(config);
  // The converter does not record the scale, so llama.cpp knows the 27B model, which has its own, by its layers.
  const std::int64_t scalar = config.layers == 62 ? std::max(config.width / config.heads, 1L) : config.head_dim;
  config.attention_scale = static_cast<float>(settings.positive("attention.scale", 1 / std::sqrt(scalar)));
  config.rope = rotary_from_gguf(settings, config.head_dim);
  config.sliding_rope = Rotary(config.rope.dims(), settings.positive("rope.freq_base_swa"));
  if (config.window == 0) return;
  config.mixers =
      gguf_mixers(settings, "attention.sliding_window_pattern", config.layers, kPeriod, Mixer::sliding_attention);
}

const FamilyRegistration registration{Family{{"gemma3", "gemma3_text"}, from_json, {"gemma3"}, from_gguf, false, 1e-6}};

}  // namespace
}  // namespace gpubench::workloads::gemma3
