// Brings a checkpoint's weights to the device.
#pragma once

#include "gpubench/workload.hpp"
#include "workloads/files/checkpoint.hpp"

namespace gpubench {

// Writes weight number `index` to `tensor`, a few megabytes at a time, in the layout that ops expect and the
// type that checkpoint.weights gives. Only a real-valued stored tensor can change its type.
void upload_weight(const Checkpoint& checkpoint, std::size_t index, Program& program, TensorId tensor,
                   const Heartbeat& heartbeat);

}  // namespace gpubench
