#include "workloads/llm_gguf.hpp"

#include <fmt/format.h>

#include "gpubench/quantized.hpp"
#include "workloads/files/foreign_gguf.hpp"
#include "workloads/files/gguf_writer.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/model_case.hpp"

namespace gpubench::workloads {

LlmGguf::LlmGguf(const Case& benchmark) : params_(benchmark.params) {
  if (const std::optional<ForeignGguf> foreign = open_foreign_gguf(benchmark.path)) {
    require_same_shape(params_, foreign->fingerprint);
    return;
  }
  model_ = prepare_llm_model(benchmark, notes_);
  if (model_->is_gguf && model_->scheme == params_.text("weights")) return;
  key_ = fmt::format("{}\n{}\n{}\n{}\n{}", benchmark.path, params_.text("model"), model_->fingerprint(),
                     params_.text("weights"), model_->has_weights() ? 0 : params_.integer("seed"));
}

std::int64_t LlmGguf::bytes() const { return gguf_bytes(model_.value()); }

void LlmGguf::write(int file, const std::function<void()>& heartbeat) const {
  write_gguf(file, model_.value(), params_.text("weights"), params_.integer("seed"), heartbeat);
}

std::optional<double> LlmGguf::parameters() const {
  if (!model_) return std::nullopt;
  double count = 0;
  for (const LlamaWeight& weight : model_->weights) count += static_cast<double>(weight.elements());
  return count;
}

std::optional<std::int64_t> LlmGguf::memory_bytes() const {
  if (!model_) return std::nullopt;
  std::int64_t total = model_->config.layers * llm_layer_cache_bytes(params_, model_->config);
  for (const LlamaWeight& weight : model_->weights) {
    const BlockFormat format = block_format(weight.dtype);
    if (weight.role != LlamaWeight::Role::embedding) total += weight.elements() / format.weights * format.bytes;
  }
  return total;
}

}  // namespace gpubench::workloads
