// cuBLASLt on one card.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/classic_gemm.hpp"
#include "backend/cuda/cublas.hpp"
#include "backend/cuda/gemm.hpp"

namespace gpubench::cuda {

class CublasLt {
 public:
  // For the current card. Throws Unsupported.
  CublasLt(const Platform& platform, const DeviceInfo& card);

  // Perhaps none. The library is asked once for each problem. They must not outlive this object.
  const std::vector<GemmAlgorithm>& algorithms(const GemmProblem& problem, int most);

 private:
  std::vector<GemmAlgorithm> from_heuristic(const GemmProblem& problem, int most) const;

  CublasLtApi api_;
  std::shared_ptr<cublasLtContext> handle_;
  std::optional<ClassicGemm> classic_;
  std::map<std::string, std::vector<GemmAlgorithm>> known_;
};

}  // namespace gpubench::cuda
