// A family maps one kind of model's settings and tensor names onto a DecoderConfig. Each is a file in families/, made
// from the readers here. They throw BadInput, naming what is missing, out of range or not supported.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/files/settings.hpp"
#include "workloads/models/decoder_config.hpp"

namespace gpubench::workloads {

inline constexpr std::int64_t kLargestVocabulary = 1 << 22, kWidest = 1 << 20, kMostHeads = 1024, kWidestHead = 1024;

struct Family {
  std::vector<std::string_view> model_types;  // Of a config.json, or of its text_config.
  DecoderConfig (*from_json)(const ModelSettings& settings, const std::string& model_type) = nullptr;
  std::vector<std::string_view> architectures;  // Of a GGUF file.
  // Adds to what the usual keys have given. The settings are those within the architecture's name.
  void (*from_gguf)(DecoderConfig& config, const ModelSettings& settings) = nullptr;
  bool partial_rotary = false;         // RoPE may leave a part of each head alone.
  std::optional<double> gguf_epsilon;  // If its files may leave that out.
};

// A family's file registers it: `const FamilyRegistration qwen3{Family{...}};`
struct FamilyRegistration {
  explicit FamilyRegistration(Family family);
};

DecoderConfig config_from_json(const ModelSettings& settings);
// Leaves out what only a file's tensors tell: the vocabulary, tying, biases and lists of RoPE divisors.
DecoderConfig config_from_gguf(const ModelSettings& settings);

// ---- For families. Defaults are those of transformers and of llama.cpp. ----

// The keys that all share, as a model with full attention and no experts.
DecoderConfig json_decoder(const ModelSettings& settings, std::string architecture);
// `sliding_window` and `layer_types`. Without those, the layers that `slides` names slide, if there is a window.
void read_json_layers(DecoderConfig& config, const ModelSettings& settings,
                      const std::function<bool(std::int64_t layer)>& slides);
// They may be stored one by one, or fused into gate_up_proj and down_proj.
void read_json_experts(DecoderConfig& config, const ModelSettings& settings, std::string_view width_key);

// Every `period`th layer has full attention, and the rest are of the `other` kind.
std::vector<Mixer> periodic_mixers(std::int64_t layers, std::int64_t period, Mixer other);
// From a key that holds such a period, or for each layer whether it is of the other kind.
std::vector<Mixer> gguf_mixers(const ModelSettings& settings, std::string_view key, std::int64_t layers,
                               std::int64_t usual_period, Mixer other);

UnsupportedModel unsupported_setting(const ModelSettings& settings, std::string_view key);

}  // namespace gpubench::workloads
