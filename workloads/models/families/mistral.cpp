// Mistral: Llama with a sliding window. Mistral Small keeps it in a multimodal config, and Mixtral adds experts.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::mistral {
namespace {

DecoderConfig from_json(const ModelSettings& given, const std::string& model_type) {
  ModelSettings settings = given.with_defaults({{"num_key_value_heads", 8L}});
  if (model_type == "mixtral") {
    settings = settings.with_defaults({{"rope_theta", 1e6}, {"rms_norm_eps", 1e-5}, {"num_experts_per_tok", 2L}});
  } else if (model_type == "ministral3") {
    settings = settings.with_defaults({{"head_dim", 128L}, {"rms_norm_eps", 1e-5}});
  } else {
    settings.add("sliding_window", 4096L);
  }
  DecoderConfig config = json_decoder(settings, "llama");
  read_json_layers(config, settings, [](std::int64_t) { return true; });
  config.gguf.pairs_adjacent = true;
  // Ministral 3 scales its queries by their position once that is past the original context.
  if (model_type == "ministral3") config.longest_context = config.rope.original_context;
  if (model_type != "mixtral") return config;
  read_json_experts(config, settings, "intermediate_size");
  config.safetensors.renames = {
      {"mlp.", "block_sparse_moe."}, {"gate_proj", "w1"}, {"down_proj", "w2"}, {"up_proj", "w3"}};
  return config;
}

void from_gguf(DecoderConfig& config, const ModelSettings& settings) {
  config.gguf.pairs_adjacent = true;
  if (settings.has("attention.temperature_scale")) config.longest_context = config.rope.original_context;
}

const FamilyRegistration registration{
    Family{{"mistral", "mistral3", "ministral", "ministral3", "mixtral"}, from_json, {"mistral3"}, from_gguf}};

}  // namespace
}  // namespace gpubench::workloads::mistral
