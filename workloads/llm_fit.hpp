// Advice for a case of the `llm` workload that does not fit in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "gpubench/device.hpp"
#include "gpubench/params.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench::workloads {

// A Job's `what_would_fit`, for one of the `devices` that share the model. It names each single change that is enough,
// and, where fewer bits are not, one more to go with them.
std::function<std::string(std::int64_t needed_bytes, std::int64_t excess_bytes)> llm_what_would_fit(
    const Params& params, const std::shared_ptr<const Checkpoint>& model, const DeviceInfo& device, int devices);

}  // namespace gpubench::workloads
