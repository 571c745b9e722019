// A Conv, with its epilogue, as the operations of a cuDNN graph.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cuda/cudnn_api.hpp"
#include "gpubench/graph.hpp"

namespace gpubench::cuda {

// Throws PlanRefused.
std::vector<Descriptor> describe_operations(const CudnnApi& api, const Graph& graph, const Conv& op);

// The op's tensors, each with the id by which those operations know it.
struct ConvOperand {
  std::int64_t uid;
  TensorId tensor;
};
std::vector<ConvOperand> conv_operands(const Conv& op);

}  // namespace gpubench::cuda
