// Phi-3 and Phi-4: Llama with packed projections, and often with LongRoPE.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::phi3 {
namespace {

void pack(TensorLayout& layout, const char* qkv, const char* gate_up) {
  layout.packings = {{qkv, {"self_attn.q_proj.weight", "self_attn.k_proj.weight", "self_attn.v_proj.weight"}},
                     {gate_up, {"mlp.gate_proj.weight", "mlp.up_proj.weight"}}};
}

DecoderConfig from_json(const ModelSettings& given, const std::string& /*model_type*/) {
  const ModelSettings settings = given.with_defaults(
      {{"rms_norm_eps", 1e-5}, {"max_position_embeddings", 4096L}, {"original_max_position_embeddings", 4096L}});
  DecoderConfig config = json_decoder(settings, "phi3");
  read_json_layers(config, settings, [](std::int64_t) { return true; });
  pack(config.safetensors, "self_attn.qkv_proj.weight", "mlp.gate_up_proj.weight");
  pack(config.gguf, "attn_qkv.weight", "ffn_up.weight");
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& /*settings*/) {
  pack(config.gguf, "attn_qkv.weight", "ffn_up.weight");
  config.mixers.assign(config.layers, Mixer::attention);  // llama.cpp ignores the window, which some files have wrong.
}

const FamilyRegistration registration{Family{{"phi3"}, from_json, {"phi3"}, from_gguf, true}};

}  // namespace
}  // namespace gpubench::workloads::phi3
