// cublasGemmEx, the plan of last resort on cards that cuBLASLt serves poorly.
#pragma once

#include <memory>

#include "backend/cuda/cublas.hpp"
#include "backend/cuda/gemm.hpp"

namespace gpubench::cuda {

struct GemmCall;

class ClassicGemm {
 public:
  // For the current card. Throws Unsupported.
  explicit ClassicGemm(const Platform& platform);

  static bool covers(const GemmProblem& problem);
  // It must not outlive this object.
  GemmAlgorithm algorithm(const GemmProblem& problem) const;

 private:
  void launch(const GemmCall& call, cudaStream_t stream, const GemmPointers& at) const;
  void check_launch(cublasStatus_t status, const char* call) const;

  CublasApi api_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace gpubench::cuda
