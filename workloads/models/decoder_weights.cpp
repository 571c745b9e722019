#include "workloads/models/decoder_weights.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/builder.hpp"

namespace gpubench::workloads {
namespace {

class LayerWeights {
 public:
  LayerWeights(std::vector<DecoderWeight>& weights, const DecoderConfig& config, std::int64_t layer)
      : weights_(weights), config_(config), layer_(layer) {}

  void list() {
    norm("input_layernorm", "attn_norm", config_.width);
    config_.mixers[layer_] == Mixer::delta_net ? delta_net() : attention();
    if (config_.post_norms) norm("post_attention_layernorm", "post_attention_norm", config_.width);
    norm(config_.mlp_norm(), "ffn_norm", config_.width);
    config_.has_experts(layer_) ? experts() : mlp("mlp.", "", config_.mlp_width, config_.mlp_bias, 0);
    if (config_.post_norms) norm("post_feedforward_layernorm", "post_ffw_norm", config_.width);
  }

 private:
  void attention() {
    const std::int64_t width = config_.width, queries = config_.heads * config_.head_dim;
    const std::int64_t keys = config_.kv_heads * config_.head_dim;
    const std::string stack = "self_attn.qkv_proj";
    if (config_.attention_gate)
      linear("self_attn.gate_proj", "attn_gate", {queries, width}, WeightRole::query_gate, config_.qkv_bias, stack);
    linear("self_attn.q_proj", "attn_q", {queries, width}, WeightRole::query, config_.qkv_bias, stack);
    linear("self_attn.k_proj", "attn_k", {keys, width}, WeightRole::key, config_.qkv_bias, stack);
    linear("self_attn.v_proj", "attn_v", {keys, width}, WeightRole::value, config_.qkv_bias, stack);
    if (config_.qk_norm) {
      norm("self_attn.q_norm", "attn_q_norm", config_.head_dim);
      norm("self_attn.k_norm", "attn_k_norm", config_.head_dim);
    }
    if (config_.sinks) add("self_attn.sinks", "attn_sinks.weight", {config_.heads}, WeightRole::sinks);
    linear("self_attn.o_proj", "attn_output", {width, queries}, WeightRole::output, config_.output_bias);
  }

  void delta_net() {
    const DeltaNetConfig& net = config_.delta_net;
    const std::int64_t width = config_.width;
    const std::string stack = "linear_attn.in_proj";
    linear("linear_attn.in_proj_qkv", "attn_qkv", {net.channels(), width}, WeightRole::delta_qkv, false, stack);
    linear("linear_attn.in_proj_z", "attn_gate", {net.value_width(), width}, WeightRole::delta_gate, false, stack);
    linear("linear_attn.in_proj_b", "ssm_beta", {net.heads, width}, WeightRole::delta_rate, false, stack);
    linear("linear_attn.in_proj_a", "ssm_alpha", {net.heads, width}, WeightRole::delta_rate, false, stack);
    add("linear_attn.conv1d.weight", "ssm_conv1d.weight", {net.channels(), net.taps}, WeightRole::delta_conv);
    add("linear_attn.dt_bias", "ssm_dt.bias", {net.heads}, WeightRole::delta_rate);
    add("linear_attn.A_log", "ssm_a", {net.heads}, WeightRole::delta_decay);  // It holds -exp(A_log), as in GGUF.
    add("linear_attn.norm.weight", "ssm_norm.weight", {net.value_dim}, WeightRole::delta_norm);
    linear("linear_attn.out_proj", "ssm_out", {width, net.value_width()}, WeightRole::delta_output, false);
  }

  void experts() {
    const ExpertsConfig& all = config_.experts;
    linear("mlp.gate", "ffn_gate_inp", {all.count, config_.width}, WeightRole::router, all.bias);
    if (all.shared_width > 0) {
      linear("mlp.shared_expert_gate", "ffn_gate_inp_shexp", {1, config_.width}, WeightRole::router, all.bias,
             "mlp.gate");
      mlp("mlp.shared_expert.", "_shexp", all.shared_width, false, 0);
    }
    mlp("mlp.experts.", "_exps", all.width, all.bias, all.count);
  }

  void mlp(const std::string& prefix, const std::string& suffix, std::int64_t hidden, bool bias, std::int64_t count) {
    const std::size_t first = weights_.size();
    const std::int64_t copies = std::max<std::int64_t>(count, 1), width = config_.width;
    const std::string stack = prefix + "gate_up_proj";
    linear(prefix + "gate_proj", "ffn_gate" + suffix, {copies * hidden, width}, WeightRole::up, bias, stack);
    linear(prefix + "up_proj", "ffn_up" + suffix, {copies * hidden, width}, WeightRole::up, bias, stack);
    linear(prefix + "down_proj", "ffn_down" + suffix, {copies * width, hidden}, WeightRole::down, bias);
    for (std::size_t index = first; index < weights_.size(); ++index) weights_[index].experts = count;
  }

  void linear(const std::string& name, const std::string& gguf_name, const Shape& shape, WeightRole role, bool bias,
              const std::string& stack = "") {
    const std::string& stem = stack.empty() ? name : stack;
    add(name + ".weight", gguf_name + ".weight", shape, role, stem + ".weight");
    if (bias) add(name + ".bias", gguf_name + ".bias", {shape[0]}, role, stem + ".bias");
  }

  void norm(const std::string& name, const std::string& gguf_name, std::int64_t size) {
    add(name + ".weight", gguf_name + ".weight", {size}, WeightRole::norm);
  }

  void add(const std::string& name, const std::string& gguf_name, const Shape& shape, WeightRole role,
           const std::string& stack = "") {
    const std::string prefix = layer_prefix(layer_);
    weights_.push_back({prefix + name, fmt::format("blk.{}.{}", layer_, gguf_name), shape, role, layer_,
                        prefix + (stack.empty() ? name : stack)});
  }

  std::vector<DecoderWeight>& weights_;
  const DecoderConfig& config_;
  std::int64_t layer_;
};

}  // namespace

std::vector<DecoderWeight> list_weights(const DecoderConfig& config) {
  std::vector<DecoderWeight> weights;
  const auto add = [&](const char* name, const char* gguf_name, const Shape& shape, WeightRole role) {
    weights.push_back({.name = name, .gguf_name = gguf_name, .shape = shape, .role = role, .stack = name});
  };
  const Shape table = {config.vocabulary, config.width};
  add("model.embed_tokens.weight", "token_embd.weight", table, config.tied ? WeightRole::head : WeightRole::embedding);
  for (std::int64_t layer = 0; layer < config.layers; ++layer) LayerWeights(weights, config, layer).list();
  add("model.norm.weight", "output_norm.weight", {config.width}, WeightRole::norm);
  if (!config.tied) add("lm_head.weight", "output.weight", table, WeightRole::head);
  return weights;
}

Seeded seeded_weight(const DecoderConfig& config, const DecoderWeight& weight, std::uint64_t seed) {
  Seeded values = graph::seeded_parameter(seed, weight.name, weight.shape);
  if (weight.role == WeightRole::delta_decay) return {values.key, 0.45, -0.5};
  if (config.experts.count == 0) return values;

  // Random attention averages its tokens, so after a few layers they are all alike, take the same experts, and find
  // them in the cache. A trained router spreads them. So does this one, if each token's own part stays the largest. A
  // tied table has to stay small, or every token would pick itself; there the MLPs carry that part.
  const auto halves = static_cast<double>(2 * config.layers);
  const bool mixes = weight.role == WeightRole::output || weight.role == WeightRole::delta_output;
  if (weight.role == WeightRole::embedding) values.scale *= std::sqrt(config.width);
  if (mixes || (weight.role == WeightRole::down && !(config.tied && weight.is_matrix())))
    values.scale /= std::sqrt(halves);
  if (mixes && config.tied) values.scale /= 4;
  return values;
}

std::string layer_prefix(std::int64_t layer) { return fmt::format("model.layers.{}.", layer); }

}  // namespace gpubench::workloads
