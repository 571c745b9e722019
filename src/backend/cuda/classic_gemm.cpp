#include "backend/cuda/classic_gemm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "backend/cuda/gemm_call.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

// Without a workspace of ours, cuBLAS would allocate one inside a captured graph.
constexpr std::int64_t kWorkspaceBytes = 4 << 20;

bool has_dense_result(const GemmProblem& problem) {
  return problem.out.row_stride == problem.n &&
         (problem.batch == 1 || problem.out.batch_stride == problem.m * problem.n);
}

}  // namespace

ClassicGemm::ClassicGemm(const Platform& platform) : api_(platform) {
  cublasHandle_t handle = nullptr;
  if (const cublasStatus_t status = api_.cublasCreate_v2(&handle); status != CUBLAS_STATUS_SUCCESS) {
    throw Unsupported(fmt::format("cublasCreate failed: {}", api_.cublasGetStatusName(status)));
  }
  handle_.reset(handle, api_.cublasDestroy_v2);
}

bool ClassicGemm::covers(const GemmProblem& problem) {
  const std::int64_t largest = std::max({problem.m, problem.n, problem.k, problem.batch, problem.a.row_stride,
                                         problem.b.row_stride, problem.out.row_stride});
  return largest <= std::numeric_limits<int>::max() && problem.epilogue == Epilogue::none &&
         (!problem.has_add || has_dense_result(problem));
}

GemmAlgorithm ClassicGemm::algorithm(const GemmProblem& problem) const {
  const std::int64_t add_bytes = problem.batch * problem.m * problem.n * size_of(problem.out_type);
  return {"cublasGemmEx", kWorkspaceBytes,
          [this, call = GemmCall(problem), add_bytes](const kernels::Queue& queue, const GemmPointers& at) {
            if (at.add != nullptr && at.add != at.out) {  // This call adds only to what its result holds.
              check(cudaMemcpyAsync(at.out, at.add, add_bytes, cudaMemcpyDeviceToDevice, queue.stream),
                    "cudaMemcpyAsync");
            }
            launch(call, queue.stream, at);
          }};
}

void ClassicGemm::launch(const GemmCall& call, cudaStream_t stream, const GemmPointers& at) const {
  cublasHandle_t handle = handle_.get();
  check_launch(api_.cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
  check_launch(api_.cublasSetStream_v2(handle, stream), "cublasSetStream");  // It resets the workspace.
  check_launch(api_.cublasSetWorkspace_v2(handle, at.workspace, kWorkspaceBytes), "cublasSetWorkspace");
  const GemmCall::Matrix &a = call.first, &b = call.second, &c = call.result;
  const cublasStatus_t status =
      call.batch == 1 ? api_.cublasGemmEx(handle, a.operation, b.operation, call.m, call.n, call.k, &call.alpha, at.b,
                                          a.type, a.leading, at.a, b.type, b.leading, &call.beta, at.out, c.type,
                                          c.leading, call.compute, CUBLAS_GEMM_DEFAULT)
                      : api_.cublasGemmStridedBatchedEx(
                            handle, a.operation, b.operation, call.m, call.n, call.k, &call.alpha, at.b, a.type,
                            a.leading, a.batch_stride, at.a, b.type, b.leading, b.batch_stride, &call.beta, at.out,
                            c.type, c.leading, c.batch_stride, call.batch, call.compute, CUBLAS_GEMM_DEFAULT);
  check_launch(status, "cublasGemmEx");
}

void ClassicGemm::check_launch(cublasStatus_t status, const char* call) const {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw PlanRefused(fmt::format("{} gave {}", call, api_.cublasGetStatusName(status)),
                    status == CUBLAS_STATUS_ALLOC_FAILED);
}

}  // namespace gpubench::cuda
