// Execution plans for one convolution and its epilogue, through cuDNN's backend API. Planning needs no GPU.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "backend/cuda/cudnn_api.hpp"
#include "gpubench/graph.hpp"

namespace gpubench::cuda {

// The card to plan for: the one behind a handle, or the one that a DEVICEPROP descriptor describes.
using ConvTarget = std::variant<cudnnHandle_t, Descriptor>;

struct ConvPlan {
  std::string name;
  Descriptor plan;
  std::int64_t workspace_bytes = 0;
  bool tensor_cores = false;
  bool last_resort = false;
  Numerics numerics;
};

// Up to `most` plans in the heuristic's order, all of which do the op's arithmetic and no cheaper one. If each needs
// a large workspace, one more follows that does not; a lone plan gets a last resort. Throws Unsupported if there is
// none.
std::vector<ConvPlan> plan_convolution(const CudnnApi& api, const ConvTarget& target, const Graph& graph,
                                       const Conv& op, int most);

}  // namespace gpubench::cuda
