// Qwen3.5 and Qwen3.6, dense or with experts: three Gated DeltaNet layers to each one of gated attention. For text
// alone, their multimodal RoPE is the plain one.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::qwen3_5 {
namespace {

constexpr std::int64_t kPeriod = 4;

// Each head of q is followed by its gate.
void pack_gates(const DecoderConfig& config, TensorLayout& layout, const std::string& name) {
  for (const std::string kind : {".weight", ".bias"}) {
    layout.packings.push_back({name + kind, {"self_attn.q_proj" + kind, "self_attn.gate_proj" + kind}, config.heads});
  }
}

void describe(DecoderConfig& config) {
  config.qk_norm = config.attention_gate = config.safetensors.zero_centered_norms = true;
  pack_gates(config, config.safetensors, "self_attn.q_proj");
  pack_gates(config, config.gguf, "attn_q");
  const std::string stem = "linear_attn.in_proj_";
  config.gguf.renames = {{"ffn_norm", "post_attention_norm"}};
  config.gguf.packings.push_back({"attn_qkv_gate.weight", {stem + "qkv.weight", stem + "z.weight"}, 1, true});
  config.gguf.packings.push_back({"ssm_beta_alpha.weight", {stem + "b.weight", stem + "a.weight"}, 1, true});
}

DecoderConfig from_json(const ModelSettings& given, const std::string& model_type) {
  const bool sparse = model_type.starts_with("qwen3_5_moe");
  ModelSettings settings = given.with_defaults(
      {{"head_dim", 256L}, {"partial_rotary_factor", 0.25}, {"num_key_value_heads", sparse ? 2L : 4L}});
  if (sparse) settings.add("intermediate_size", settings.integer("moe_intermediate_size", 1, kWidest));
  if (const std::string gate = settings.text("output_gate_type", "silu"); gate != "silu" && gate != "swish")
    throw unsupported_setting(settings, "output_gate_type");
  DecoderConfig config = json_decoder(settings, sparse ? "qwen35moe" : "qwen35");
  config.qkv_bias = config.output_bias = settings.flag("attention_bias", false);
  config.delta_net = {.key_heads = settings.integer("linear_num_key_heads", 1, kMostHeads, 16),
                      .heads = settings.integer("linear_num_value_heads", 1, kMostHeads, 32),
                      .key_dim = settings.integer("linear_key_head_dim", 1, kWidestHead, 128),
                      .value_dim = settings.integer("linear_value_head_dim", 1, kWidestHead, 128),
                      .taps = settings.integer("linear_conv_kernel_dim", 2, CausalConv::kMostTaps, 4)};
  config.mixers = periodic_mixers(config.layers, settings.integer("full_attention_interval", 1, kWidest, kPeriod),
                                  Mixer::delta_net);
  read_json_layers(config, settings, [](std::int64_t) { return false; });
  if (sparse) {
    read_json_experts(config, settings, "moe_intermediate_size");
    config.experts.shared_width = settings.integer("shared_expert_intermediate_size", 1, kWidest, 512);
  }
  describe(config);
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& settings) {
  DeltaNetConfig& net = config.delta_net;
  net = {.key_heads = settings.integer("ssm.group_count", 1, kMostHeads),
         .heads = settings.integer("ssm.time_step_rank", 1, kMostHeads),
         .key_dim = settings.integer("ssm.state_size", 1, kWidestHead),
         .taps = settings.integer("ssm.conv_kernel", 2, CausalConv::kMostTaps)};
  net.value_dim = settings.integer("ssm.inner_size", net.heads, net.heads * kWidestHead) / net.heads;
  const char* key =
      settings.has("attention.recurrent_layers") ? "attention.recurrent_layers" : "full_attention_interval";
  config.mixers = gguf_mixers(settings, key, config.layers, kPeriod, Mixer::delta_net);
  if (config.experts.count > 0)
    config.experts.shared_width = settings.integer("expert_shared_feed_forward_length", 1, kWidest);
  describe(config);
}

const FamilyRegistration registration{Family{{"qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"},
                                             from_json,
                                             {"qwen35", "qwen35moe"},
                                             from_gguf,
                                             true}};

}  // namespace
}  // namespace gpubench::workloads::qwen3_5
