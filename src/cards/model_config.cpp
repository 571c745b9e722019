// A model's sizes from its Hugging Face config.json. Families spell the same size in several ways.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "cards/card.hpp"
#include "cards/model_size.hpp"
#include "gpubench/errors.hpp"
#include "io/json.hpp"
#include "io/text.hpp"

namespace gpubench::cards {
namespace {

using Spellings = std::initializer_list<const char*>;

constexpr double kLargestSize = 1 << 24;
constexpr double kMostLayers = 4096;

// The language model's settings, which a multimodal model keeps in an object of their own.
class HfConfig {
 public:
  explicit HfConfig(const io::Json& file) : own_(&file) {
    if (!file.is_object()) throw BadInput("it is no config.json: expected an object");
    for (const char* key : {"thinker_config", "text_config", "llm_config", "language_config"}) {
      if (own_->contains(key) && own_->at(key).is_object()) own_ = &own_->at(key);
    }
    objects_ = {own_, &file};
    for (const char* key : {"attn_config", "ffn_config"}) {
      if (own_->contains(key) && own_->at(key).is_object()) objects_.push_back(&own_->at(key));
    }
  }

  const io::Json* find(const char* key) const {
    for (const io::Json* object : objects_) {
      if (const auto found = object->find(key); found != object->end() && !found->is_null()) return &*found;
    }
    return nullptr;
  }

  // Zero counts as absent. Of a list with a size for each layer, the largest.
  double size(Spellings keys, std::optional<double> fallback = 0) const {
    for (const char* key : keys) {
      const io::Json* value = find(key);
      if (value == nullptr) continue;
      if (value->is_array() && !value->empty()) value = &*std::max_element(value->begin(), value->end());
      const double number = value->is_number() ? value->get<double>() : -1;
      if (number < 0 || number > kLargestSize || number != std::floor(number))
        throw BadInput(fmt::format("\"{}\" must be a whole number from 1 to {}", key, kLargestSize));
      if (number > 0) return number;
    }
    if (!fallback) throw BadInput(fmt::format("\"{}\" is missing or zero, so its size is not known", *keys.begin()));
    return *fallback;
  }

  bool flag(const char* key, bool fallback = false) const {
    const io::Json* value = find(key);
    return value != nullptr && value->is_boolean() ? value->get<bool>() : fallback;
  }

  std::string text(const char* key) const {
    const io::Json* value = find(key);
    return value != nullptr && value->is_string() ? value->get<std::string>() : "";
  }

  // The text that a list has for this layer, or "".
  std::string text_at(Spellings keys, int layer) const {
    for (const char* key : keys) {
      const io::Json* list = find(key);
      if (list != nullptr && list->is_array() && std::cmp_less(layer, list->size()) && list->at(layer).is_string())
        return list->at(layer).get<std::string>();
    }
    return "";
  }

  // A key that counts experts, however it is spelled, or "".
  std::string expert_count_key() const {
    for (const io::Json* object : objects_) {
      for (const auto& [key, value] : object->items()) {
        const bool counts = key.ends_with("experts") || key.ends_with("expert_num") || key.ends_with("expert_count");
        if (counts && key.find("shared") == std::string::npos && value.is_number() && value > 1) return key;
      }
    }
    return "";
  }

  bool lists_layer(const char* key, int layer) const {
    const io::Json* list = find(key);
    return list != nullptr && list->is_array() && std::find(list->begin(), list->end(), layer) != list->end();
  }

 private:
  const io::Json* own_;
  std::vector<const io::Json*> objects_;
};

class ConfigSizer {
 public:
  ConfigSizer(const HfConfig& config, ModelSize& model)
      : config_(config), model_(model), family_(config.text("model_type")) {}

  void read() {
    if (config_.flag("is_encoder_decoder") || family_.ends_with("bert") || family_.ends_with("berta"))
      throw BadInput("it is not a decoder-only language model");
    model_.family = family_;
    model_.width = config_.size({"hidden_size", "n_embd", "d_model", "dim", "n_embed"}, std::nullopt);
    model_.layers = config_.size({"num_hidden_layers", "n_layer", "n_layers", "num_layers"}, std::nullopt);
    if (model_.layers > kMostLayers) throw BadInput(fmt::format("it has more than {} layers", kMostLayers));
    model_.vocabulary = config_.size({"vocab_size", "padded_vocab_size"}, gemma3_default(262208));
    model_.trained_context = config_.size({"max_position_embeddings", "n_positions", "max_seq_len"});
    model_.head.add_matrix(model_.vocabulary, model_.width);
    const bool usually_tied = is({"gemma", "gpt2", "cohere", "bloom", "opt", "starcoder2", "falcon", "lfm2", "mamba"});
    if (!config_.flag("tie_word_embeddings", usually_tied)) model_.embedding = model_.head;
    for (int layer = 0; layer < model_.layers; ++layer) add_layer(layer);
    if (const std::string key = config_.expert_count_key(); expert_count() == 0 && !key.empty())
      throw BadInput(fmt::format("it has experts (\"{:.60}\") whose sizes are not known; give its GGUF file", key));
    model_.experts_in_mxfp4 = is({"gpt_oss"});
    if (config_.find("vision_config") != nullptr) assume("its vision encoder is not loaded");
    if (!is({"llama", "mistral", "mixtral", "ministral", "qwen", "gemma", "gpt", "phi", "deepseek", "glm", "olmo",
             "granite", "smollm", "cohere", "starcoder2", "kimi_k2", "nemotron_h", "mamba"})) {
      assume("its layers are built as Llama's are, except where its config.json says otherwise");
    }
  }

 private:
  bool is(std::initializer_list<std::string_view> families) const {
    return std::ranges::any_of(families, [&](std::string_view it) { return family_.starts_with(it); });
  }

  // Gemma 3's files leave out what equals the defaults of transformers.
  std::optional<double> gemma3_default(double size, std::optional<double> otherwise = std::nullopt) const {
    return is({"gemma3"}) ? size : otherwise;
  }

  void assume(const std::string& assumption) {
    if (!lists(model_.assumptions, assumption)) model_.assumptions.push_back(assumption);
  }

  void add_layer(int layer) {
    // In these two, a layer is a mixer or an MLP, not both.
    if (is({"mamba", "falcon_mamba"})) return add_mamba();
    if (const std::string pattern = config_.text("hybrid_override_pattern"); std::cmp_less(layer, pattern.size())) {
      if (pattern[layer] == 'M') return add_mamba();
      return pattern[layer] == '*' ? add_attention(0) : add_mlp(pattern[layer] == 'E');
    }
    const std::string type = config_.text_at({"layer_types", "layers_block_type"}, layer);
    const int interval = static_cast<int>(config_.size({"full_attention_interval", "attn_layer_period"}));
    const bool recurrent = type.empty() ? is({"rwkv"}) || (interval > 0 && (layer + 1) % interval != 0)
                                        : lists({"linear_attention", "mamba", "conv", "recurrent"}, type);
    if (!recurrent) {
      add_attention(window_of(layer, type));
    } else if (config_.size({"linear_num_value_heads"}) > 0) {
      add_delta_net();
    } else {
      add_mamba();
    }
    const auto step = static_cast<int>(
        config_.size({"decoder_sparse_step", "interleave_moe_layer_step", "moe_layer_freq", "expert_layer_period"}, 1));
    add_mlp(layer >= config_.size({"first_k_dense_replace", "num_dense_layers"}) && (layer + 1) % step == 0 &&
            !config_.lists_layer("mlp_only_layers", layer));
  }

  double window_of(int layer, const std::string& type) {
    if (!config_.flag("use_sliding_window", true)) return 0;
    const double window = config_.size({"sliding_window", "attention_chunk_size"});
    if (!type.empty()) return type == "sliding_attention" || type == "chunked_attention" ? window : 0;
    const io::Json* pattern = config_.find("sliding_window_pattern");
    const int period = pattern != nullptr && pattern->is_number()
                           ? static_cast<int>(config_.size({"sliding_window_pattern"}))
                           : sliding_period(family_);
    if (period == 0 && window > 0 && window < model_.trained_context)
      assume("its cache holds the whole context, as llama.cpp does not use its sliding window");
    return period > 0 && (layer + 1) % period != 0 ? window : 0;
  }

  void add_attention(double window) {
    const double heads = config_.size({"num_attention_heads", "n_head", "n_heads"}, gemma3_default(8));
    if (const double rank = config_.size({"kv_lora_rank"}); rank > 0) return add_latent_attention(heads, rank, window);
    const double shared = config_.flag("multi_query") ? 1 : heads;
    const double kv_heads = config_.size(
        {"num_key_value_heads", "n_kv_heads", "kv_n_heads", "multi_query_group_num"},
        config_.flag("new_decoder_architecture") ? config_.size({"num_kv_heads"}, heads) : gemma3_default(4, shared));
    const double size = config_.size({"head_dim", "kv_channels", "attention_head_dim"},
                                     gemma3_default(256, std::ceil(model_.width / heads)));
    const bool gated = config_.flag("attn_output_gate", is({"qwen3_5", "qwen3_next"}));
    model_.dense.add_matrix(((gated ? 2 : 1) * heads + 2 * kv_heads) * size, model_.width);
    model_.dense.add_matrix(model_.width, heads * size);
    model_.add_attention(
        {.heads = heads, .window = window, .cache_bytes = 4 * kv_heads * size, .flops = 4 * heads * size});
  }

  // All heads share one compressed vector for each token.
  void add_latent_attention(double heads, double rank, double window) {
    const double plain = config_.size({"qk_nope_head_dim"}, 128), rotary = config_.size({"qk_rope_head_dim"}, 64);
    const double value = config_.size({"v_head_dim"}, 128), query_rank = config_.size({"q_lora_rank"});
    model_.dense.add_matrix(query_rank + rank + rotary, model_.width);
    model_.dense.add_matrix(heads * (plain + rotary), query_rank > 0 ? query_rank : model_.width);
    model_.dense.add_matrix(heads * (plain + value), rank);
    model_.dense.add_matrix(model_.width, heads * value);
    model_.add_attention({.heads = heads,
                          .window = window,
                          .cache_bytes = 2 * (rank + rotary),
                          .flops = 2 * heads * (2 * rank + rotary)});
  }

  void add_recurrent(double inputs, double inner, double state) {
    model_.dense.add_matrix(inputs, model_.width);
    model_.dense.add_matrix(model_.width, inner);
    model_.state_bytes += 4 * inner * state;
    ++model_.recurrent_layers;
  }

  void add_delta_net() {
    const double key_size = config_.size({"linear_key_head_dim"}, 128);
    const double values = config_.size({"linear_num_value_heads"}) * config_.size({"linear_value_head_dim"}, 128);
    add_recurrent(2 * config_.size({"linear_num_key_heads"}, 16) * key_size + 2 * values, values, key_size);
  }

  void add_mamba() {
    const double state = config_.size({"ssm_state_size", "mamba_d_state", "state_size"});
    if (state == 0) {
      assume("a recurrent layer has the weights of an attention layer, and little state");
      return add_recurrent(3 * model_.width, model_.width, 64);
    }
    double inner = config_.size({"mamba_num_heads"}) * config_.size({"mamba_head_dim"});
    if (inner == 0) inner = config_.size({"mamba_expand", "expand"}, 2) * model_.width;
    add_recurrent(2 * inner + 2 * config_.size({"n_groups", "mamba_n_groups"}, 1) * state, inner, state);
  }

  void add_mlps(ModelSize::Weights& weights, double count, double hidden) const {
    const bool gated = !is({"gpt2", "gpt_neo", "gptj", "gpt_bigcode", "bloom", "opt", "mpt", "starcoder2", "nemotron",
                            "rwkv", "apertus", "arcee"}) &&
                       family_ != "phi" && family_ != "falcon";
    weights.add_matrix(count * (gated ? 2 : 1) * hidden, model_.width);
    weights.add_matrix(count * model_.width, hidden);
  }

  double expert_count() const {
    return config_.size({"num_local_experts", "num_experts", "n_routed_experts", "moe_num_experts"});
  }

  void add_mlp(bool may_have_experts) {
    // The first Qwen counts the gate too.
    const double usual =
        config_.size({"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"}) / (family_ == "qwen" ? 2 : 1);
    const double experts = expert_count();
    if (!may_have_experts || experts < 2) {
      const double hidden = config_.size({"intermediate_size_mlp"}, usual);
      if (hidden == 0) assume("its MLPs are four times as wide as the model");
      return add_mlps(model_.dense, 1, hidden > 0 ? hidden : 4 * model_.width);
    }
    const double used = config_.size({"num_experts_per_tok", "num_experts_per_token", "experts_per_token",
                                      "top_k_experts", "moe_k", "moe_topk", "moe_top_k"},
                                     std::nullopt);
    if (used > experts) throw BadInput(fmt::format("it uses {} experts for a token, but has {}", used, experts));
    const double hidden = config_.size({"moe_intermediate_size", "expert_intermediate_size", "expert_ffn_hidden_size"},
                                       usual > 0 ? std::optional(usual) : std::nullopt);
    add_mlps(model_.experts, experts, hidden);
    const double shared = is({"llama4", "gemma4"})
                              ? usual
                              : hidden * config_.size({"n_shared_experts", "num_shared_experts", "num_shared_expert",
                                                       "moe_num_shared_experts"});
    add_mlps(model_.dense, 1,
             config_.size(
                 {"shared_expert_intermediate_size", "shared_intermediate_size", "moe_shared_expert_intermediate_size"},
                 shared));
    model_.dense.add_matrix(experts, model_.width);  // The router.
    model_.expert_share = used / experts;
    ++model_.expert_layers;
  }

  const HfConfig& config_;
  ModelSize& model_;
  std::string family_;
};

}  // namespace

ModelSize size_from_config(std::string name, std::string_view json) {
  // Python writes a Mamba layer's limit on its time step so, and no size is ever that.
  constexpr std::string_view kInfinity = "Infinity";
  std::string text(json);
  for (std::size_t at = 0; (at = text.find(kInfinity, at)) != std::string::npos;)
    text.replace(at, kInfinity.size(), "1.00e300");
  const io::Json file = io::parse_json(text);
  const HfConfig config(file);
  ModelSize model{.name = std::move(name)};
  ConfigSizer(config, model).read();
  return model;
}

}  // namespace gpubench::cards
