// What the workloads that span devices share.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"

namespace gpubench {

// `gpus`, which has no value until the devices are known.
Parameter gpus_parameter();

// A Workload::spread: the first `gpus` devices take the case, or all of them.
std::vector<Case> on_first_gpus(const Case& benchmark, const Fleet& fleet);

}  // namespace gpubench
