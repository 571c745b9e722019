// cuDNN on one card.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/conv_planner.hpp"
#include "backend/cuda/lowering.hpp"
#include "gpubench/device.hpp"

namespace gpubench::cuda {

class Cudnn {
 public:
  // For the current card, and for work on this one stream. Throws Unsupported.
  Cudnn(const Platform& platform, const DeviceInfo& card, cudaStream_t stream);

  // The library is asked once for each signature and number. Throws Unsupported.
  const std::vector<ConvPlan>& plans(const Graph& graph, const Conv& op, int most);
  // Throws PlanRefused.
  void execute(const ConvPlan& plan, const Conv& op, const Bindings& at) const;

 private:
  CudnnApi api_;
  std::shared_ptr<cudnnContext> handle_;
  std::map<std::string, std::vector<ConvPlan>> known_;
};

}  // namespace gpubench::cuda
