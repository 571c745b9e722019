// cuBLAS: the general products, which cards before Volta fall back on.
#include <cublas_v2.h>

#include <algorithm>

#include "tests/virtual_gpu/blas_rules.hpp"

using namespace gpubench::virtual_gpu;

struct cublasContext {
  const Device* device = nullptr;
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
};

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const Device* device = device_for_new_handle();
  if (device == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = new cublasContext{device};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

// This also forgets the workspace.
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {handle->device, stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  if (!is_aligned(workspace, 256)) return refuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is misaligned");
  *handle = {handle->device, handle->stream, workspace, bytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t mode) {
  const int arithmetic = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  return arithmetic == CUBLAS_DEFAULT_MATH ? CUBLAS_STATUS_SUCCESS
                                           : refuse(CUBLAS_STATUS_INVALID_VALUE, "this math mode has no double");
}

const char* cublasGetStatusName(cublasStatus_t status) { return status_name(status); }

namespace {

// Not under their own names, which the header overloads for C++.
cublasStatus_t batched_gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType a_type, int lda, long long a_stride,
                            const void* b, cudaDataType b_type, int ldb, long long b_stride, const void* beta, void* c,
                            cudaDataType c_type, int ldc, long long c_stride, int batch, cublasComputeType_t compute,
                            cublasGemmAlgo_t /*algorithm*/) {
  const bool plain_a = op_a == CUBLAS_OP_N, plain_b = op_b == CUBLAS_OP_N;
  const BlasLayout out{c_type, m, n, ldc, batch, c_stride};
  const BlasProblem problem{compute,
                            scale_type_of(compute),
                            op_a,
                            op_b,
                            {a_type, plain_a ? m : k, plain_a ? k : m, lda, batch, a_stride},
                            {b_type, plain_b ? k : n, plain_b ? n : k, ldb, batch, b_stride},
                            out,
                            out};
  if (a_type == CUDA_R_8F_E4M3) return CUBLAS_STATUS_NOT_SUPPORTED;
  const cublasStatus_t status = check_problem(problem, handle->device->card.compute_capability);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  return queue_product(handle->device, handle->stream, problem, {alpha, a, b, beta, c, c},
                       {.rank = 2,
                        .workspace = handle->workspace,
                        .workspace_bytes = std::min<std::size_t>(handle->workspace_bytes, 4096)});
}

cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                    const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                    int ldb, const void* beta, void* c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
                    cublasGemmAlgo_t algorithm) {
  return batched_gemm(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0,
                      1, compute, algorithm);
}

}  // namespace

const Symbols& gpubench::virtual_gpu::cublas_symbols() {
  static const Symbols symbols = {
      GPUBENCH_SYMBOL(cublasCreate),
      GPUBENCH_SYMBOL(cublasDestroy),
      GPUBENCH_SYMBOL(cublasSetStream),
      GPUBENCH_SYMBOL(cublasSetWorkspace),
      GPUBENCH_SYMBOL(cublasSetMathMode),
      GPUBENCH_SYMBOL(cublasGetStatusName),
      {"cublasGemmEx", reinterpret_cast<void*>(&gemm)},
      {"cublasGemmStridedBatchedEx", reinterpret_cast<void*>(&batched_gemm)},
  };
  return symbols;
}
