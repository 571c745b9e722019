// What the workloads that span devices share.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"

namespace gpubench::workloads {

// It has no value until the devices are known.
inline const auto kGpus =
    integer_parameter("gpus", {}, "Cards or MPI ranks that work together; all of them if not given", 1 << 16);

// Throws Unsupported if the device can only work alone.
void require_teamwork(const DeviceInfo& device);

// A Workload::spread: the first `gpus` devices take the case, or all of them.
std::vector<Case> on_first_gpus(const Case& benchmark, const Fleet& fleet);

// For a workload that runs on one device unless a choice says how to split it. `gpus` alone implies the `usual`
// way, and "none" drops both keys, so that such a case has the id of one that never named them.
Key<std::string> sharing_parameter(std::string name, std::vector<std::string> ways, const std::string& help);
void settle_sharing(Params& params, std::string_view name, std::string usual);
decltype(Workload::spread) spread_if_set(std::string name);

}  // namespace gpubench::workloads
