// Qwen3, dense or with experts: Llama with a norm on each head of q and k.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::qwen3 {
namespace {

void read_experts(DecoderConfig& config, const ModelSettings& settings) {
  read_json_experts(config, settings, "moe_intermediate_size");
  config.experts.renormalize = settings.flag("norm_topk_prob", false);
  for (const std::int64_t layer : settings.integers("mlp_only_layers")) config.experts.dense_layers.insert(layer);
  const std::int64_t step = settings.integer("decoder_sparse_step", 1, kWidest, 1);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    if ((layer + 1) % step != 0) config.experts.dense_layers.insert(layer);
  }
}

DecoderConfig from_json(const ModelSettings& given, const std::string& model_type) {
  const bool sparse = model_type == "qwen3_moe";
  ModelSettings settings = given.with_defaults({{"sliding_window", 4096L}, {"num_key_value_heads", sparse ? 4L : 32L}});
  if (!sparse) settings.add("head_dim", 128L);
  DecoderConfig config = json_decoder(settings, sparse ? "qwen3moe" : "qwen3");
  config.qk_norm = true;
  config.qkv_bias = config.output_bias = settings.flag("attention_bias", false);
  if (settings.flag("use_sliding_window", false)) {
    const std::int64_t first = sparse ? 0 : settings.integer("max_window_layers", 0, kWidest, 28);
    read_json_layers(config, settings, [&](std::int64_t layer) { return layer >= first; });
  }
  if (sparse) read_experts(config, settings);
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& /*settings*/) { config.qk_norm = true; }

const FamilyRegistration registration{Family{{"qwen3", "qwen3_moe"}, from_json, {"qwen3", "qwen3moe"}, from_gguf}};

}  // namespace
}  // namespace gpubench::workloads::qwen3
