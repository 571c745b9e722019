// Keeps a small iteration from being served by the cache.
#pragma once

#include <functional>

#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "graph/cost.hpp"

namespace gpubench::workloads {

// Gives the job steps that take turns, as many as it takes for their buffers to be several times the device's
// cache. `add_step` writes one, on buffers of its own, and returns its answer. Returns the cost of one step.
graph::Cost add_steps_in_turn(Job& job, const DeviceInfo& device,
                              const std::function<TensorId(const graph::Builder&)>& add_step);

// Whether even all those steps together are too small for that.
bool stays_in_cache(const Job& job, const DeviceInfo& device);

}  // namespace gpubench::workloads
