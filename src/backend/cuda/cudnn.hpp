// cuDNN on one card.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/conv_planner.hpp"
#include "gpubench/device.hpp"

namespace gpubench::cuda {

class Cudnn {
 public:
  // For the current card, and for work on this one stream. Throws Unsupported.
  Cudnn(const Platform& platform, const DeviceInfo& card, cudaStream_t stream);

  // The library is asked once for each signature. Throws Unsupported.
  const std::vector<ConvPlan>& plans(const Graph& graph, const Conv& op);
  // Throws PlanRefused.
  void execute(const ConvPlan& plan, void* x, void* w, void* y, void* workspace) const;

 private:
  CudnnApi api_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<std::string, std::vector<ConvPlan>> known_;
};

}  // namespace gpubench::cuda
