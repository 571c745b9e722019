#include "workloads/llm_gguf.hpp"

#include <fmt/format.h>

#include "workloads/files/gguf_writer.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/llm_parameters.hpp"
#include "workloads/model_case.hpp"
#include "workloads/models/decoder_cost.hpp"

namespace gpubench::workloads {

LlmGguf::LlmGguf(const Case& benchmark) : params_(benchmark.params) {
  if (const std::optional<GgufModel> foreign = open_foreign_model(benchmark)) {
    require_same_shape(params_, foreign->fingerprint());
    return;
  }
  model_ = prepare_llm_model(benchmark, notes_);
  const DecoderConfig& config = model_->config;
  if (config.window > 0 && llm_context(params_) > config.window && config.architecture != "gemma3" &&
      config.architecture != "gpt-oss") {
    notes_.push_back(
        fmt::format("llama.cpp ignores this model's window of {} tokens, and attends to all", config.window));
  }
  if (model_->is_gguf && model_->scheme == params_[llm::kWeights]) return;
  key_ = fmt::format("{}\n{}\n{}\n{}\n{}", benchmark.path, params_[llm::kModel], model_->fingerprint,
                     params_[llm::kWeights], model_->has_weights() ? 0 : params_[kSeed]);
}

std::int64_t LlmGguf::bytes() const { return gguf_bytes(model_.value()); }

void LlmGguf::write(int file, const std::function<void()>& heartbeat) const {
  write_gguf(file, model_.value(), params_[llm::kWeights], params_[kSeed], heartbeat);
}

std::optional<double> LlmGguf::parameters() const {
  if (!model_) return std::nullopt;
  return parameter_count(model_->weights);
}

std::optional<std::int64_t> LlmGguf::memory_bytes() const {
  if (!model_) return std::nullopt;
  const DecoderWeight& table = model_->weights.front();
  return weight_bytes(model_->weights) - (table.role == WeightRole::embedding ? table.bytes() : 0) +
         params_[llm::kBatch] * cache_bytes(model_->config, llm_context(params_), llm_cache_type(params_));
}

}  // namespace gpubench::workloads
