#include "workloads/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/units.hpp"

namespace gpubench {
namespace {

constexpr std::int64_t kMostCopies = 64;

}  // namespace

Parameter integer_parameter(std::string name, std::int64_t fallback, std::string help, std::int64_t max,
                            std::int64_t min) {
  return {.name = std::move(name), .fallback = fallback, .help = std::move(help), .min = min, .max = max};
}

Parameter choice_parameter(std::string name, std::vector<std::string> choices, std::string help) {
  return {.name = std::move(name),
          .kind = Parameter::Kind::choice,
          .fallback = choices.front(),
          .help = std::move(help),
          .choices = std::move(choices)};
}

Parameter graph_parameter() {
  return {.name = "graph",
          .kind = Parameter::Kind::flag,
          .fallback = true,
          .help = "Replay each step as a CUDA graph; false launches op by op",
          .quiet = true};
}

std::uint64_t seed_of(const Case& benchmark) { return static_cast<std::uint64_t>(benchmark.params.integer("seed")); }

std::int64_t copies_to_defeat_cache(const DeviceInfo& device, std::int64_t bytes) {
  return std::clamp<std::int64_t>((kCacheMultiple * device.cache_bytes + bytes - 1) / bytes, 1, kMostCopies);
}

bool note_if_cached(Job& job, const DeviceInfo& device, std::int64_t bytes) {
  if (bytes * copies_to_defeat_cache(device, bytes) >= kCacheMultiple * device.cache_bytes) return false;
  job.notes.push_back(fmt::format("the buffers are small beside the {} cache, so this is not the speed of memory",
                                  human_bytes(static_cast<double>(device.cache_bytes))));
  return true;
}

}  // namespace gpubench
