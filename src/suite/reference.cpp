#include "suite/reference.hpp"

#include "suite/cases.hpp"
#include "suite/values.hpp"

namespace gpubench::suite {

std::vector<KeyDescription> describe_keys(const Workload& workload) {
  std::vector<KeyDescription> keys;
  keys.reserve(workload.parameters.size() + std::size(kGateKeys));
  bool common = false;
  for (const Parameter& parameter : workload.parameters) {
    common = common || parameter.name == kSeed.name;  // Registration appends these, starting with the seed.
    keys.push_back({parameter.name, parameter.fallback ? spelling_of(parameter, *parameter.fallback) : "",
                    accepted_values(parameter), parameter.help, common});
  }
  for (const GateKey& key : kGateKeys)
    keys.push_back({std::string(key.name), "", "above 0", std::string(key.help), true});
  return keys;
}

}  // namespace gpubench::suite
