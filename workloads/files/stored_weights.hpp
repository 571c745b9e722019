// A decoder's weights as a file has them, seen row by row in the order and with the values that a device holds.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "workloads/files/tensor_places.hpp"

namespace gpubench::workloads {

struct StoredWeight {
  DType dtype = DType::f32;
  // Reals, or GGUF's blocks. It points into the file, or into `scratch` if it had to be put together. A vector's rows
  // are its elements.
  std::function<const char*(std::int64_t row, std::string& scratch)> row;
};

StoredWeight rows_of(const StoredTensor& tensor, std::int64_t columns);

// One for each weight. Throws BadInput if a tensor is missing, misshapen or left over.
std::vector<StoredWeight> find_weights(const DecoderConfig& config, const std::vector<DecoderWeight>& weights,
                                       FileFormat format, StoredTensors tensors);

}  // namespace gpubench::workloads
