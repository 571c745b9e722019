#include "workloads/models/whisper_config.hpp"

#include <fmt/format.h>

#include "gpubench/errors.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kWidestWhisper = 1 << 16;
constexpr std::int64_t kMostWhisperLayers = 256;
constexpr std::int64_t kMostPositions = 1 << 14;
constexpr std::int64_t kMostWords = 1 << 22;

WhisperConfig::Stack stack_from(const ModelSettings& settings, const std::string& side, std::int64_t width,
                                std::int64_t positions) {
  const WhisperConfig::Stack stack{.layers = settings.integer(side + "_layers", 1, kMostWhisperLayers),
                                   .heads = settings.integer(side + "_attention_heads", 1, kWidestWhisper),
                                   .mlp_width = settings.integer(side + "_ffn_dim", 1, kWidestWhisper),
                                   .positions = positions};
  if (width % stack.heads == 0) return stack;
  throw BadInput(fmt::format("its width of {} cannot be split among the {}'s {} heads", width, side, stack.heads));
}

class WeightList {
 public:
  explicit WeightList(std::int64_t width) : width_(width) {}

  void add(const std::string& name, const Shape& shape, bool bias = true) {
    weights_.push_back({name + ".weight", shape});
    if (bias) weights_.push_back({name + ".bias", {shape.front()}});
  }

  void add_stack(const std::string& name, const WhisperConfig::Stack& stack, bool attends_to_encoder) {
    add(name + "embed_positions", {stack.positions, width_}, false);
    for (std::int64_t layer = 0; layer < stack.layers; ++layer) {
      const std::string stem = fmt::format("{}layers.{}.", name, layer);
      add_attention(stem + "self_attn");
      if (attends_to_encoder) add_attention(stem + "encoder_attn");
      add(stem + "final_layer_norm", {width_});
      add(stem + "fc1", {stack.mlp_width, width_});
      add(stem + "fc2", {width_, stack.mlp_width});
    }
    add(name + "layer_norm", {width_});
  }

  std::vector<WhisperWeight> take() { return std::move(weights_); }

 private:
  void add_attention(const std::string& name) {
    add(name + "_layer_norm", {width_});
    add(name + ".q_proj", {width_, width_});
    add(name + ".k_proj", {width_, width_}, false);
    add(name + ".v_proj", {width_, width_});
    add(name + ".out_proj", {width_, width_});
  }

  std::int64_t width_;
  std::vector<WhisperWeight> weights_;
};

}  // namespace

// The fallbacks are those of transformers.
WhisperConfig whisper_config_from_json(const ModelSettings& settings) {
  if (const std::string family = settings.text("model_type", "whisper"); family != "whisper") {
    throw BadInput(fmt::format("architecture {} is not supported by this workload; whisper is", in_quotes(family)));
  }
  if (const std::string activation = settings.text("activation_function", "gelu"); activation != "gelu") {
    throw BadInput(fmt::format("activation {} is not supported; gelu is", in_quotes(activation)));
  }
  const std::int64_t width = settings.integer("d_model", 1, kWidestWhisper);
  const std::int64_t source = settings.integer("max_source_positions", 1, kMostPositions, 1500);
  const std::int64_t target = settings.integer("max_target_positions", 2, kMostPositions, 448);
  return {.width = width,
          .mel_bins = settings.integer("num_mel_bins", 1, kWidestWhisper, 80),
          .vocabulary = settings.integer("vocab_size", 1, kMostWords),
          .encoder = stack_from(settings, "encoder", width, source),
          .decoder = stack_from(settings, "decoder", width, target),
          .tied = settings.flag("tie_word_embeddings", true)};
}

std::vector<WhisperWeight> list_weights(const WhisperConfig& config) {
  WeightList list(config.width);
  list.add("model.encoder.conv1", {config.width, config.mel_bins, WhisperConfig::kTaps});
  list.add("model.encoder.conv2", {config.width, config.width, WhisperConfig::kTaps});
  list.add_stack("model.encoder.", config.encoder, false);
  list.add("model.decoder.embed_tokens", {config.vocabulary, config.width}, false);
  list.add_stack("model.decoder.", config.decoder, true);
  if (!config.tied) list.add("proj_out", {config.vocabulary, config.width}, false);
  return list.take();
}

}  // namespace gpubench::workloads
