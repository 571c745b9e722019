#include "results/other_tools.hpp"

#include <fmt/format.h>

#include "io/text.hpp"
#include "results/engines.hpp"

namespace gpubench::results {

std::optional<std::array<double, 2>> repeat_range(const Result& result) {
  const auto least = result.metrics.find(metric::repeats_min(result.headline));
  const auto most = result.metrics.find(metric::repeats_max(result.headline));
  if (least == result.metrics.end() || most == result.metrics.end()) return std::nullopt;
  if (least->second <= 0 || most->second < least->second) return std::nullopt;
  return std::array{least->second, most->second};
}

std::string condition_of(const Result& result, std::string_view name) {
  const Value* value = result.conditions.find(name);
  return value != nullptr ? to_text(*value) : "";
}

std::string further_conditions(const Result& result) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : result.conditions.entries()) {
    if (!result.params.has(name)) settings.push_back(fmt::format("{}={}", name, to_text(value)));
  }
  return io::joined(settings);
}

bool is_unverified(const Result& result) { return result.workload == kExternalWorkload || is_llama_cpp(result.params); }

std::string marked(const std::string& name, const Result& result) {
  return is_unverified(result) ? name + " (not verified)" : name;
}

}  // namespace gpubench::results
