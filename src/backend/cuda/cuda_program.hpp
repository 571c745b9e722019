// A graph compiled for one card.
#pragma once

#include <cstdint>
#include <memory>

#include "backend/common/schedule.hpp"
#include "backend/cuda/collectives.hpp"
#include "backend/cuda/lowering.hpp"
#include "backend/cuda/streams.hpp"
#include "gpubench/backend.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cuda {

using Schedule = common::Schedule<Plan>;

// Lowers every op. Throws Unsupported.
inline Schedule make_schedule(Lowering& context) {
  return {context.graph(), [&](const auto& op) { return lower(context, op); }};
}

// Allocates the tensors, the plans' state and a workspace that holds any plan in the schedule. Throws Unsupported.
// `collectives` is null unless the schedule needs other members.
std::unique_ptr<Program> make_program(const Graph& graph, const DeviceInfo& card, Streams& streams, Schedule schedule,
                                      std::unique_ptr<Collectives> collectives, const graph::MemoryPlan& memory,
                                      std::int64_t workspace_bytes, PlanObserver observer);

// A workspace of this size also serves to empty the cache while plans are timed.
inline std::int64_t eviction_bytes(const DeviceInfo& card) { return graph::aligned_size(2 * card.cache_bytes); }

}  // namespace gpubench::cuda
