#include "cards/model_size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "gpubench/configs.hpp"
#include "gpubench/errors.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

struct Mixture {
  std::string_view name;
  double bits;  // For each weight outside the head.
  double expert_bits = bits;
};

constexpr double kHeadBits = 6.5625;  // Q6_K, in every mixture that is narrower.
constexpr double kMxfp4Bits = 4.25;
constexpr double kQ8Bits = 8.5;

// From the bits per weight that llama.cpp's quantize manual gives for Llama 3.1 8B, 6.54% of which is its head.
constexpr double less_head(double bits) { return (bits - 0.0654 * kHeadBits) / (1 - 0.0654); }

// One of an expert's three matrices is Q6_K in half of the layers.
constexpr double with_q6_k(double bits) { return (5 * bits + kHeadBits) / 6; }

// Unsloth's two mixtures differ by model; theirs are from the files of the published results.
constexpr std::array<Mixture, 32> kMixtures{{{"q4_k_m", less_head(4.8944), with_q6_k(4.5)},
                                             {"fp32", 32},
                                             {"fp16", 16},
                                             {"bf16", 16},
                                             {"q8_0", kQ8Bits},
                                             {"q6_k", kHeadBits},
                                             {"q5_k_m", less_head(5.7036), with_q6_k(5.5)},
                                             {"q5_k_s", less_head(5.5704)},
                                             {"q5_1", 6},
                                             {"q5_0", 5.5},
                                             {"q4_k_s", less_head(4.6672)},
                                             {"q4_k", 4.5},
                                             {"q4_1", 5},
                                             {"q4_0", 4.5},
                                             {"mxfp4", kQ8Bits},
                                             {"q3_k_l", less_head(4.2979)},
                                             {"q3_k_m", less_head(3.9960)},
                                             {"q3_k_s", less_head(3.6429)},
                                             {"q2_k", less_head(3.1593)},
                                             {"iq4_nl", less_head(4.6818)},
                                             {"iq4_xs", less_head(4.4597)},
                                             {"iq3_m", less_head(3.7628)},
                                             {"iq3_s", less_head(3.6606)},
                                             {"iq3_xs", less_head(3.4977)},
                                             {"iq3_xxs", less_head(3.2548)},
                                             {"iq2_m", less_head(2.9294)},
                                             {"iq2_xs", less_head(2.5882)},
                                             {"iq2_xxs", less_head(2.3824)},
                                             {"iq1_m", less_head(2.1460)},
                                             {"iq1_s", less_head(2.0042)},
                                             {"ud-q4_k_xl", 4.95},
                                             {"ud-q8_k_xl", 10.5}}};

bool is_k_quant(std::string_view mixture) {
  return mixture.starts_with("iq") || (mixture.find("_k") != std::string_view::npos && mixture != "ud-q8_k_xl");
}

// Where K-quant blocks do not fit, llama.cpp takes the next wider type with blocks of 32.
void store_in(ModelSize::Weights& weights, double bits, bool k_quants) {
  const double fallback = k_quants ? std::clamp(1.3 * bits, 4.5, kQ8Bits) : bits;
  weights.bytes = ((weights.parameters - weights.unaligned) * bits + weights.unaligned * fallback) / 8;
}

}  // namespace

void ModelSize::Weights::add_matrix(double rows, double columns) {
  parameters += rows * columns;
  if (std::fmod(columns, 256) != 0) unaligned += rows * columns;
}

ModelSize::Weights& ModelSize::Weights::operator+=(const Weights& other) {
  parameters += other.parameters;
  bytes += other.bytes;
  unaligned += other.unaligned;
  return *this;
}

void ModelSize::add_attention(const Attention& layer) {
  const auto alike = std::ranges::find_if(attention, [&](const Attention& other) {
    return other.window == layer.window && other.cache_bytes == layer.cache_bytes && other.flops == layer.flops;
  });
  if (alike == attention.end()) {
    attention.push_back(layer);
  } else {
    alike->layers += layer.layers;
  }
}

double ModelSize::cache_bytes(double context) const {
  double bytes = state_bytes;
  for (const Attention& kind : attention) {
    bytes +=
        kind.layers * kind.cache_bytes * (kind.window > 0 ? std::min(context, kind.window + kMicroBatch) : context);
  }
  return bytes;
}

bool ModelSize::is_quantized() const { return 8 * active_bytes() < 15 * active_parameters(); }

bool ModelSize::has_k_quants() const { return is_k_quant(weights); }

bool is_same_size(const ModelSize& a, const ModelSize& b) {
  const auto near = [](double x, double y, double share) { return std::abs(x - y) <= share * y; };
  const auto heads = [](const ModelSize& it) { return it.attention.empty() ? 0 : it.attention.front().heads; };
  return a.layers == b.layers && heads(a) == heads(b) && a.width == b.width && a.weights == b.weights &&
         near(a.parameters(), b.parameters(), 0.005) && near(a.active_parameters(), b.active_parameters(), 0.01) &&
         near(a.weight_bytes(), b.weight_bytes(), 0.03) && near(a.cache_bytes(1 << 15), b.cache_bytes(1 << 15), 0.05);
}

std::vector<std::string> mixture_names() {
  std::vector<std::string> names;
  for (const Mixture& mixture : kMixtures) names.emplace_back(mixture.name);
  return names;
}

std::string mixture_named(std::string_view name) {
  std::string loose = io::loose_name(name);
  if (loose == "f16" || loose == "f32") loose.insert(1, 1, 'p');
  if (loose == "mxfp4moe") loose = "mxfp4";
  const auto found = std::ranges::find(kMixtures, loose, [](const Mixture& it) { return io::loose_name(it.name); });
  return found == kMixtures.end() ? "" : std::string(found->name);
}

void set_weights(ModelSize& model, std::string_view mixture) {
  std::string name = mixture.empty() ? "q4_k_m" : mixture_named(mixture);
  if (name.empty()) {
    throw BadInput(fmt::format("--weights cannot be '{}'; {}", mixture, io::suggestion(mixture, mixture_names())));
  }
  const Mixture& chosen = *std::ranges::find(kMixtures, name, &Mixture::name);
  double bits = chosen.bits;
  if (model.experts_in_mxfp4 && bits < 16) {
    if (!mixture.empty() && name != "mxfp4") model.assumptions.emplace_back("it stays in MXFP4, as it was released");
    name = "mxfp4";
    bits = kQ8Bits;
  }
  if (name == "mxfp4" && model.experts.parameters == 0)
    model.assumptions.emplace_back("it is all Q8_0, as only experts are stored in MXFP4");
  model.weights = name;
  const bool k_quants = is_k_quant(name);
  store_in(model.embedding, bits, k_quants);
  store_in(model.dense, bits, k_quants);
  store_in(model.head, std::max(bits, kHeadBits), bits < kQ8Bits);
  store_in(model.experts, model.experts_in_mxfp4 || name == "mxfp4" ? kMxfp4Bits : chosen.expert_bits, k_quants);
}

int sliding_period(std::string_view family) {
  constexpr std::array<std::pair<std::string_view, int>, 9> kPeriods{{{"gemma2", 2},
                                                                      {"gemma3n", 5},
                                                                      {"gemma3", 6},
                                                                      {"gptoss", 2},
                                                                      {"cohere2", 4},
                                                                      {"exaone4", 4},
                                                                      {"olmo2", 4},
                                                                      {"olmo3", 4},
                                                                      {"llama4", 4}}};
  const std::string loose = io::loose_name(family);
  const auto found = std::ranges::find_if(kPeriods, [&](const auto& entry) { return loose.starts_with(entry.first); });
  return found == kPeriods.end() ? 0 : found->second;
}

const std::vector<ModelSize>& builtin_models() {
  static const std::vector<ModelSize> models = [] {
    std::vector<ModelSize> sizes;
    for (const ConfigFile& file : config_files()) {
      if (file.folder == "models") sizes.push_back(size_from_config(std::string(file.name), file.text));
    }
    std::ranges::sort(sizes, {}, &ModelSize::parameters);
    return sizes;
  }();
  return models;
}

}  // namespace gpubench::cards
