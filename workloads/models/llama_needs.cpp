#include "gpubench/model_needs.hpp"

#include <algorithm>

#include "gpubench/configs.hpp"
#include "workloads/files/checkpoint.hpp"
#include "workloads/models/llama_storage.hpp"

namespace gpubench {
namespace {

using namespace workloads;

constexpr double kWorkingRoom = 1 << 30;  // The driver's context, the libraries and the activations.

double bytes_needed(Checkpoint& model, std::string_view scheme) {
  choose_storage(model.weights, model.config, scheme);
  const LlamaConfig& config = model.config;
  std::int64_t bytes = 2 * config.layers * config.kv_heads * config.head_dim * kFitContext * size_of(DType::f16);
  for (const LlamaWeight& weight : model.weights) bytes += Tensor{.dtype = weight.dtype, .shape = weight.shape}.bytes();
  return static_cast<double>(bytes) + kWorkingRoom;
}

}  // namespace

std::vector<std::string> ModelNeeds::weights_that_fit(double memory_bytes) const {
  std::vector<std::string> fitting;
  for (const auto& [weights, needed] : bytes) {
    if (needed <= memory_bytes) fitting.push_back(weights);
  }
  return fitting;
}

std::vector<ModelNeeds> builtin_model_needs() {
  std::vector<ModelNeeds> models;
  for (const ConfigFile& file : config_files()) {
    if (file.folder != "models") continue;
    Checkpoint model = checkpoint_from_config(file.text);
    ModelNeeds& needs = models.emplace_back(ModelNeeds{.name = std::string(file.name)});
    for (const char* weights : {"fp16", "q8_0", "q4_0"})
      needs.bytes.emplace_back(weights, bytes_needed(model, weights));
  }
  std::ranges::sort(models, {}, [](const ModelNeeds& model) { return model.bytes.front().second; });
  return models;
}

}  // namespace gpubench
