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

constexpr const char* kUsualScheme = "q4_k_m";

std::int64_t saved_by(const Checkpoint& model, const char* scheme) {
  std::vector<DecoderWeight> weights = model.weights;
  choose_storage(weights, model.config, scheme);
  return weight_bytes(model.weights) - weight_bytes(weights);
}

std::string change_to(const Checkpoint& model, const char* scheme) {
  return model.is_quantized() ? fmt::format("a {} file", scheme) : fmt::format("weights={}", scheme);
}

// The most bits that save this much, or "".
std::string fewer_bits(const Checkpoint& model, std::int64_t saving) {
  for (const char* scheme : {"fp16", "q8_0", "q6_k", "q5_k_m", "q4_k_m", "iq4_xs", "q3_k_m"}) {
    if (saved_by(model, scheme) >= saving) return change_to(model, scheme);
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

// Other than fewer bits.
std::vector<std::string> single_changes(const Params& params, const DecoderConfig& config, const DeviceInfo& device,
                                        std::int64_t usable, int devices, std::int64_t saving) {
  std::vector<std::string> changes = smaller_caches(params, config, saving);
  const std::int64_t cards = devices + (saving + usable - 1) / usable;
  if (device.is_gpu() && cards <= config.layers)
    changes.push_back(fmt::format("gpus={}{}", cards, device.capabilities.works_alone ? " engine=llama.cpp" : ""));
  return changes;
}

}  // namespace

std::function<std::string(std::int64_t, std::int64_t)> llm_what_would_fit(
    const Params& params, const std::shared_ptr<const Checkpoint>& model, const DeviceInfo& device, int devices) {
  return [=](std::int64_t needed, std::int64_t excess) {
    // The libraries need room too, and layers do not divide evenly.
    const std::int64_t usable = std::max<std::int64_t>((needed - excess) * 0.95, 1),
                       saving = (needed - usable) * devices;
    std::vector<std::string> changes = single_changes(params, model->config, device, usable, devices, saving);
    if (const std::string bits = fewer_bits(*model, saving); !bits.empty()) {
      changes.insert(changes.begin(), bits);
    } else if (const std::int64_t saved = saved_by(*model, kUsualScheme); saved > 0) {
      const std::vector<std::string> rest =
          single_changes(params, model->config, device, usable, devices, saving - saved);
      if (!rest.empty() && std::ranges::count(changes, rest.front()) == 0)
        changes.insert(changes.begin(), fmt::format("{} with {}", change_to(*model, kUsualScheme), rest.front()));
    }
    return changes.empty() ? "a smaller model, or fewer bits with a shorter context" : io::joined(changes, ", or ");
  };
}

}  // namespace gpubench::workloads
