// Llama (Touvron et al., 2023). In GGUF files, Mistral and Mixtral also go by this name.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::llama {
namespace {

DecoderConfig from_json(const ModelSettings& settings, const std::string& /*model_type*/) {
  DecoderConfig config = json_decoder(settings, "llama");
  config.qkv_bias = config.output_bias = settings.flag("attention_bias", false);
  config.mlp_bias = settings.flag("mlp_bias", false);
  config.gguf.pairs_adjacent = true;
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& /*settings*/) { config.gguf.pairs_adjacent = true; }

const FamilyRegistration registration{Family{{"llama"}, from_json, {"llama"}, from_gguf}};

}  // namespace
}  // namespace gpubench::workloads::llama
