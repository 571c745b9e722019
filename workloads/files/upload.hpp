// Brings a checkpoint's weights to the device.
#pragma once

#include "gpubench/workload.hpp"
#include "workloads/files/stored_weights.hpp"
#include "workloads/models/decoder_share.hpp"

namespace gpubench::workloads {

struct Destination {
  Program* program = nullptr;
  TensorId tensor;
  DType dtype = DType::f32;    // The tensor's. Only real values can change their type.
  std::int64_t first_row = 0;  // Or first element, of a vector.
};

// Writes a few megabytes at a time, in the layout that ops expect.
void upload_tensor(const StoredTensor& stored, const Destination& to, const Heartbeat& heartbeat);
void upload_weight(const StoredWeight& stored, const WeightPart& part, const Destination& to,
                   const Heartbeat& heartbeat);

}  // namespace gpubench::workloads
