#include "workloads/llm_fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "io/text.hpp"
#include "workloads/llm_case.hpp"
#include "workloads/llm_parameters.hpp"
#include "workloads/models/decoder_cost.hpp"
#include "workloads/models/decoder_storage.hpp"

namespace gpubench::workloads {
namespace {

// The most bits that save this much, or "".
std::string fewer_bits(const Checkpoint& model, std::int64_t saving) {
  for (const char* scheme : {"fp16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "iq4_xs", "q3_k_m"}) {
    std::vector<DecoderWeight> weights = model.weights;
    choose_storage(weights, model.config, scheme);
    if (weight_bytes(model.weights) - weight_bytes(weights) < saving) continue;
    return model.is_quantized() ? fmt::format("a {} file", scheme) : fmt::format("weights={}", scheme);
  }
  return "";
}

std::vector<std::string> smaller_caches(const Params& params, const DecoderConfig& config, std::int64_t saving) {
  const std::int64_t batch = params[llm::kBatch], context = llm_context(params);
  const DType type = llm_cache_type(params);
  const std::int64_t room = batch * cache_bytes(config, context, type) - saving;
  std::vector<std::string> changes;
  if (room <= 0) return changes;
  if (config.head_dim % 32 == 0 && batch * cache_bytes(config, context, DType::q8_0) <= room)
    changes.emplace_back("cache=q8_0");
  auto shorter = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(context)));
  while (shorter > 0 && batch * cache_bytes(config, shorter, type) > room) shorter /= 2;
  if (shorter > 0) changes.push_back(fmt::format("a context (depth + prompt + generate) of {}", shorter));
  if (const std::int64_t fewer = room / cache_bytes(config, context, type); fewer > 0)
    changes.push_back(fmt::format("batch={}", fewer));
  return changes;
}

}  // namespace

std::function<std::string(std::int64_t, std::int64_t)> llm_what_would_fit(
    const Params& params, const std::shared_ptr<const Checkpoint>& model, bool on_gpu, int devices) {
  return [=](std::int64_t needed, std::int64_t excess) {
    // The libraries need room too, and layers do not divide evenly.
    const std::int64_t usable = std::max<std::int64_t>((needed - excess) * 0.95, 1),
                       saving = (needed - usable) * devices;
    std::vector<std::string> changes = {fewer_bits(*model, saving)};
    for (std::string& change : smaller_caches(params, model->config, saving)) changes.push_back(std::move(change));
    const std::int64_t cards = (needed * devices + usable - 1) / usable;
    if (on_gpu && cards <= model->config.layers) changes.push_back(fmt::format("gpus={}", cards));
    std::erase(changes, "");
    return changes.empty() ? "a smaller model, or fewer bits with a shorter context" : io::joined(changes, ", or ");
  };
}

}  // namespace gpubench::workloads
