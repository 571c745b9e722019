// Qwen2 and Qwen2.5: Llama with biases on q, k and v, and a window that may be turned on for the later layers.
#include "workloads/models/family.hpp"

namespace gpubench::workloads::qwen2 {
namespace {

DecoderConfig from_json(const ModelSettings& settings, const std::string& /*model_type*/) {
  DecoderConfig config = json_decoder(settings, "qwen2");
  config.qkv_bias = true;
  if (settings.flag("use_sliding_window", false)) {
    const std::int64_t first = settings.integer("max_window_layers", 0, kWidest, 28);
    read_json_layers(config, settings.with_defaults({{"sliding_window", 4096L}}),
                     [&](std::int64_t layer) { return layer >= first; });
  }
  // llama.cpp has these options only in its llama, which differs in nothing else but the order of rows.
  if (config.rope.scaling == Rotary::Scaling::divisors || config.heads * config.head_dim != config.width) {
    config.architecture = "llama";
    config.gguf.pairs_adjacent = true;
  }
  return config;
}

const FamilyRegistration registration{Family{{"qwen2"}, from_json, {"qwen2"}, [](auto&, auto&) {}}};

}  // namespace
}  // namespace gpubench::workloads::qwen2
