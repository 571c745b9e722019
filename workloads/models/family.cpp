#include "workloads/models/family.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kMostLayers = 1024, kMostExperts = 1024;

std::vector<Family>& families() {
  static std::vector<Family> all;
  return all;
}

const Family& find_family(const std::string& name, std::vector<std::string_view> Family::*names) {
  std::set<std::string_view> known;
  for (const Family& family : families()) {
    if (std::ranges::count(family.*names, name) > 0) return family;
    if (!(family.*names).empty()) known.insert((family.*names).front());
  }
  throw UnsupportedModel(
      fmt::format("architecture {} is not supported; the families are {}", in_quotes(name), fmt::join(known, ", ")));
}

// `head_dim_key` is optional in both kinds of file.
void settle_heads(DecoderConfig& config, const ModelSettings& settings, std::string_view head_dim_key) {
  if (config.heads % config.kv_heads != 0) {
    throw BadInput(fmt::format("its {} attention heads cannot be shared evenly among {} key-value heads", config.heads,
                               config.kv_heads));
  }
  if (!settings.has(head_dim_key) && config.width % config.heads != 0) {
    throw BadInput(fmt::format("its width of {} cannot be split among {} attention heads", config.width, config.heads));
  }
  config.head_dim = settings.integer(head_dim_key, 2, kWidestHead, config.width / config.heads);
  if (config.head_dim % 2 != 0 || config.head_dim > kWidestHead) {
    throw BadInput(
        fmt::format("its heads are {} wide; they must be even and at most {}", config.head_dim, kWidestHead));
  }
}

void settle_decoder(DecoderConfig& config, const Family& family, std::string_view rotary_key) {
  if (config.rope.dims() != config.head_dim && !family.partial_rotary) {
    throw UnsupportedModel(fmt::format("a '{}' that leaves out a part of each head is not supported", rotary_key));
  }
  if (std::ranges::count(config.mixers, Mixer::sliding_attention) == 0) {
    config.window = 0;
  } else if (config.window == 0) {
    throw BadInput("it has layers of sliding attention, but no window");
  }
  const DeltaNetConfig& net = config.delta_net;
  if (std::ranges::count(config.mixers, Mixer::delta_net) > 0 && (net.heads == 0 || net.heads % net.key_heads != 0)) {
    throw BadInput("its layers of linear attention need as many value heads as key heads, or a multiple");
  }
  if (config.experts.count * config.experts.width * config.width > std::int64_t{1} << 40) {
    throw BadInput("the experts of one layer have more than 2^40 weights");
  }
}

void require_one_for_each_layer(const ModelSettings& settings, std::string_view key, std::int64_t count,
                                std::int64_t layers) {
  if (count >= layers) return;
  throw BadInput(fmt::format("'{}' has {} entries for {} layers", settings.full(key), count, layers));
}

}  // namespace

FamilyRegistration::FamilyRegistration(Family family) { families().push_back(std::move(family)); }

DecoderConfig config_from_json(const ModelSettings& settings) {
  // A multimodal model keeps its language model's settings apart.
  ModelSettings text = settings.has("text_config") ? settings.within("text_config") : settings;
  if (settings.has("tie_word_embeddings")) text.add("tie_word_embeddings", settings.flag("tie_word_embeddings", false));
  const std::string type = text.text("model_type", settings.text("model_type", "llama"));
  const Family& family = find_family(type, &Family::model_types);
  DecoderConfig config = family.from_json(text, type);
  if (const std::string activation = text.text("hidden_act", "silu");
      config.glu == Glu::swiglu && activation != "silu" && activation != "swish") {
    throw UnsupportedModel(fmt::format("activation {} is not supported; silu is", in_quotes(activation)));
  }
  settle_decoder(config, family, "partial_rotary_factor");
  return config;
}

DecoderConfig config_from_gguf(const ModelSettings& settings) {
  DecoderConfig config{.architecture = settings.text("general.architecture")};
  const Family& family = find_family(config.architecture, &Family::architectures);
  const ModelSettings own = settings.within(config.architecture);
  config.width = own.integer("embedding_length", 1, kWidest);
  config.layers = own.integer("block_count", 1, kMostLayers);
  config.layers -= own.integer("nextn_predict_layers", 0, config.layers - 1, 0);  // They only draft tokens.
  config.heads = own.integer("attention.head_count", 1, kMostHeads);
  config.kv_heads = own.integer("attention.head_count_kv", 1, kMostHeads, config.heads);
  settle_heads(config, own, "attention.key_length");
  if (own.integer("attention.value_length", 1, kWidest, config.head_dim) != config.head_dim) {
    throw unsupported_setting(own, "attention.value_length");
  }
  if (!own.flag("attention.causal", true)) throw unsupported_setting(own, "attention.causal");
  config.trained_context = own.integer("context_length", 0, kLongestContext, 0);
  config.window = own.integer("attention.sliding_window", 0, kLongestContext, 0);
  config.mixers.assign(config.layers, Mixer::attention);
  if (config.window > 0) {
    config.mixers =
        gguf_mixers(own, "attention.sliding_window_pattern", config.layers, kMostLayers + 1, Mixer::sliding_attention);
  }
  config.epsilon = static_cast<float>(own.positive("attention.layer_norm_rms_epsilon", family.gguf_epsilon));
  config.sliding_rope = config.rope = rotary_from_gguf(own, config.head_dim);

  ExpertsConfig& experts = config.experts;
  experts.count = own.integer("expert_count", 0, kMostExperts, 0);
  const bool has_own_width = experts.count > 0 && own.has("expert_feed_forward_length");
  config.mlp_width = has_own_width ? own.integer("feed_forward_length", 0, kWidest, 0)
                                   : own.integer("feed_forward_length", 1, kWidest);
  if (experts.count > 0) {
    experts.chosen = own.integer("expert_used_count", 1, experts.count);
    experts.width = own.integer("expert_feed_forward_length", 1, kWidest, config.mlp_width);
    config.gguf.packings.push_back({"ffn_gate_up_exps.weight",
                                    {"mlp.experts.gate_proj.weight", "mlp.experts.up_proj.weight"},
                                    experts.count,
                                    true});
  }
  family.from_gguf(config, own);
  settle_decoder(config, family, own.full("rope.dimension_count"));
  return config;
}

DecoderConfig json_decoder(const ModelSettings& settings, std::string architecture) {
  DecoderConfig config{.architecture = std::move(architecture)};
  config.width = settings.integer("hidden_size", 1, kWidest);
  config.mlp_width = settings.integer("intermediate_size", 1, kWidest);
  config.layers = settings.integer("num_hidden_layers", 1, kMostLayers);
  config.vocabulary = settings.integer("vocab_size", 1, kLargestVocabulary);
  config.heads = settings.integer("num_attention_heads", 1, kMostHeads);
  config.kv_heads = settings.integer("num_key_value_heads", 1, kMostHeads, config.heads);
  settle_heads(config, settings, "head_dim");
  config.mixers.assign(config.layers, Mixer::attention);
  config.trained_context = settings.integer("max_position_embeddings", 1, kLongestContext, 0);
  config.epsilon = static_cast<float>(settings.positive("rms_norm_eps", 1e-6));
  config.tied = settings.flag("tie_word_embeddings", false);
  // transformers 4 writes rope_theta and rope_scaling; version 5 gathers them in rope_parameters, for some models
  // by the kind of layer.
  const std::string group = settings.has("rope_scaling")                     ? "rope_scaling"
                            : settings.has("rope_parameters.full_attention") ? "rope_parameters.full_attention"
                                                                             : "rope_parameters";
  config.sliding_rope = config.rope = rotary_from_json(settings, group, config.head_dim);
  if (settings.has("rope_parameters.sliding_attention")) {
    config.sliding_rope = rotary_from_json(settings, "rope_parameters.sliding_attention", config.head_dim);
  }
  return config;
}

void read_json_layers(DecoderConfig& config, const ModelSettings& settings,
                      const std::function<bool(std::int64_t)>& slides) {
  config.window = settings.integer("sliding_window", 1, kLongestContext, 0);
  const std::vector<std::string> types = settings.texts("layer_types");
  if (!types.empty()) require_one_for_each_layer(settings, "layer_types", std::ssize(types), config.layers);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) {
    Mixer& mixer = config.mixers[layer];
    if (types.empty()) {
      if (config.window > 0 && slides(layer)) mixer = Mixer::sliding_attention;
    } else if (types[layer] == "full_attention") {
      mixer = Mixer::attention;
    } else if (types[layer] == "sliding_attention") {
      mixer = Mixer::sliding_attention;
    } else if (types[layer] == "linear_attention" && config.delta_net.heads > 0) {
      mixer = Mixer::delta_net;
    } else {
      throw UnsupportedModel(fmt::format("layer type {} is not supported in this family", in_quotes(types[layer])));
    }
  }
}

void read_json_experts(DecoderConfig& config, const ModelSettings& settings, std::string_view width_key) {
  ExpertsConfig& experts = config.experts;
  experts.count =
      settings.integer(settings.has("num_local_experts") ? "num_local_experts" : "num_experts", 1, kMostExperts);
  experts.chosen = settings.integer("num_experts_per_tok", 1, experts.count);
  experts.width = settings.integer(width_key, 1, kWidest);
  config.safetensors.packings = {
      {"mlp.experts.gate_up_proj", {"mlp.experts.gate_proj.weight", "mlp.experts.up_proj.weight"}, experts.count, true},
      {"mlp.experts.down_proj", {"mlp.experts.down_proj.weight"}, 1, true}};
}

std::vector<Mixer> periodic_mixers(std::int64_t layers, std::int64_t period, Mixer other) {
  std::vector<Mixer> mixers(layers, other);
  for (std::int64_t layer = period - 1; layer < layers; layer += period) mixers[layer] = Mixer::attention;
  return mixers;
}

std::vector<Mixer> gguf_mixers(const ModelSettings& settings, std::string_view key, std::int64_t layers,
                               std::int64_t usual_period, Mixer other) {
  if (!settings.is_list(key)) return periodic_mixers(layers, settings.integer(key, 1, kWidest, usual_period), other);
  const std::vector<std::int64_t> flags = settings.integers(key);
  require_one_for_each_layer(settings, key, std::ssize(flags), layers);
  std::vector<Mixer> mixers(layers);
  for (std::int64_t layer = 0; layer < layers; ++layer) mixers[layer] = flags[layer] != 0 ? other : Mixer::attention;
  return mixers;
}

UnsupportedModel unsupported_setting(const ModelSettings& settings, std::string_view key) {
  return UnsupportedModel{fmt::format("its value of '{}' is not supported", settings.full(key))};
}

}  // namespace gpubench::workloads
