#include "results/identity.hpp"

#include <algorithm>
#include <array>

namespace gpubench::results {

bool defines_work(std::string_view workload, std::string_view parameter) {
  constexpr std::array<std::string_view, 6> kOfEveryWorkload{"seed",      "max_time", "timeout",
                                                             "threshold", "floor",    kModelName};
  if (const Parameter* declared = schema_of(workload).find(parameter)) return declared->defines_work;
  return std::ranges::find(kOfEveryWorkload, parameter) == kOfEveryWorkload.end();
}

std::string identity_of(std::string_view workload, const Params& params) {
  const Schema& schema = schema_of(workload);
  std::vector<std::string> settings;
  for (const auto& [name, value] : params.entries()) {
    const Parameter* declared = schema.find(name);
    if (!defines_work(workload, name) || (declared != nullptr && declared->fallback == value)) continue;
    settings.push_back(name + '\0' + to_text(value) + '\0');
  }
  std::ranges::sort(settings);
  std::string identity = std::string(workload) + '\0';
  for (const std::string& setting : settings) identity += setting;
  return identity;
}

}  // namespace gpubench::results
