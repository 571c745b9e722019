// A graph's plans, run on a device's queue.
#pragma once

#include <memory>

#include "backend/common/schedule.hpp"
#include "backend/vulkan/lowering.hpp"
#include "backend/vulkan/tensor_memory.hpp"

namespace gpubench::vulkan {

using Schedule = common::Schedule<Plan>;

// What the programs of one device share.
struct Context {
  Context(const Instance& instance, const PhysicalDevice& physical, DeviceInfo info)
      : card(std::move(info)),
        device(instance, physical),
        allocator(instance, device),
        staging(allocator.allocate(TensorMemory::kStagingBytes, Place::host)),
        queue(device) {}

  DeviceInfo card;
  Device device;
  Allocator allocator;
  Buffer staging;
  Queue queue;
};

// Overwriting this much of the workspace empties the cache, as a race needs.
inline std::int64_t eviction_bytes(const DeviceInfo& card) { return graph::aligned_size(card.cache_bytes); }

std::unique_ptr<Program> make_program(const Graph& graph, Context& context, Schedule schedule, Placement placement,
                                      std::int64_t workspace_bytes, PlanObserver observer);

}  // namespace gpubench::vulkan
