// The parameter declarations as `list` shows them.
#pragma once

#include <string>
#include <vector>

#include "gpubench/workload.hpp"

namespace gpubench::suite {

struct KeyDescription {
  std::string name, fallback, values, help;
  bool common = false;  // Every workload has it.
};

// Its parameters, and then the keys of the gate.
std::vector<KeyDescription> describe_keys(const Workload& workload);

}  // namespace gpubench::suite
