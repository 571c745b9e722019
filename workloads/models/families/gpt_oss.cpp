// gpt-oss: attention sinks, a window in every other layer, and experts with biases and a clamped activation.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::gpt_oss {
namespace {

void describe(DecoderConfig& config) {
  config.sinks = config.experts.bias = true;
  config.glu = Glu::clamped_swiglu;
  config.gguf.renames = {{"ffn_norm", "post_attention_norm"}};
}

DecoderConfig from_json(const ModelSettings& given, const std::string& /*model_type*/) {
  ModelSettings settings = given.with_defaults({{"head_dim", 64L},
                                                {"num_key_value_heads", 8L},
                                                {"sliding_window", 128L},
                                                {"num_experts_per_tok", 4L},
                                                {"rms_norm_eps", 1e-5},
                                                {"rope_theta", 150000L}});
  if (!settings.has("rope_scaling") && !settings.has("rope_parameters")) {
    settings = settings.with_defaults({{"rope_parameters.rope_type", std::string("yarn")},
                                       {"rope_parameters.factor", 32L},
                                       {"rope_parameters.truncate", false},
                                       {"rope_parameters.original_max_position_embeddings", 4096L}});
  }
  if (settings.positive("swiglu_limit", kGluLimit) != kGluLimit) throw unsupported_setting(settings, "swiglu_limit");
  DecoderConfig config = json_decoder(settings, "gpt-oss");
  config.qkv_bias = config.output_bias = settings.flag("attention_bias", true);
  read_json_layers(config, settings, [](std::int64_t layer) { return layer % 2 == 0; });
  read_json_experts(config, settings, "intermediate_size");
  describe(config);
  if (settings.text("quantization_config.quant_method", "") == "mxfp4") config.shipped_weights = "mxfp4";

  // Each row of the gates is followed by its partner.
  const std::int64_t rows = config.experts.count * config.experts.width;
  const std::string stem = "mlp.experts.";
  config.safetensors.renames = {{"mlp.gate.", "mlp.router."}};
  config.safetensors.packings = {
      {stem + "gate_up_proj", {stem + "gate_proj.weight", stem + "up_proj.weight"}, rows, false, true},
      {stem + "gate_up_proj_bias", {stem + "gate_proj.bias", stem + "up_proj.bias"}, rows},
      {stem + "down_proj", {stem + "down_proj.weight"}, 1, false, true},
      {stem + "down_proj_bias", {stem + "down_proj.bias"}}};
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& settings) {
  describe(config);
  config.mixers = gguf_mixers(settings, "attention.sliding_window_pattern", config.layers, 2, Mixer::sliding_attention);
  if (config.architecture != "gptoss") return;
  // Ollama's own layout.
  config.gguf.renames = {{"attn_output", "attn_out"}, {"attn_sinks.weight", "attn_sinks"}};
  config.output_bias = true;
  config.sliding_rope = config.rope =
      rotary_from_gguf(settings.with_defaults({{"rope.scaling.type", std::string("yarn")}}), config.head_dim);
}

const FamilyRegistration registration{Family{{"gpt_oss"}, from_json, {"gpt-oss", "gptoss"}, from_gguf}};

}  // namespace
}  // namespace gpubench::workloads::gpt_oss
