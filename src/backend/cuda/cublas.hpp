// The cuBLASLt and cuBLAS functions that the backend calls. The constructors throw Unsupported.
#pragma once

#include <cublasLt.h>

#include <string>

#include "backend/cuda/symbols.hpp"

namespace gpubench::cuda {

struct CublasLtApi {
  explicit CublasLtApi(const Platform& platform);
  std::string version_name() const;
  void check(cublasStatus_t status, const char* call) const;  // Throws Unsupported.

  SharedLibrary library;
  GPUBENCH_SYMBOL(cublasLtGetVersion);
  GPUBENCH_SYMBOL(cublasLtGetStatusName);
  GPUBENCH_SYMBOL(cublasLtCreate);
  GPUBENCH_SYMBOL(cublasLtDestroy);
  GPUBENCH_SYMBOL(cublasLtMatmulDescCreate);
  GPUBENCH_SYMBOL(cublasLtMatmulDescDestroy);
  GPUBENCH_SYMBOL(cublasLtMatmulDescSetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatrixLayoutCreate);
  GPUBENCH_SYMBOL(cublasLtMatrixLayoutDestroy);
  GPUBENCH_SYMBOL(cublasLtMatrixLayoutSetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatmulPreferenceCreate);
  GPUBENCH_SYMBOL(cublasLtMatmulPreferenceDestroy);
  GPUBENCH_SYMBOL(cublasLtMatmulPreferenceSetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatmulAlgoGetHeuristic);
  GPUBENCH_SYMBOL(cublasLtMatmulAlgoConfigGetAttribute);
  GPUBENCH_SYMBOL(cublasLtMatmul);
};

struct CublasApi {
  explicit CublasApi(const Platform& platform);

  // The header overloads these two for C++, so their types are spelt out. cublas.cpp holds them against it.
  using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                                    const void* alpha, const void* a, cudaDataType, int lda, const void* b,
                                    cudaDataType, int ldb, const void* beta, void* c, cudaDataType, int ldc,
                                    cublasComputeType_t, cublasGemmAlgo_t);
  using GemmStridedBatchedEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n,
                                                  int k, const void* alpha, const void* a, cudaDataType, int lda,
                                                  long long stride_a, const void* b, cudaDataType, int ldb,
                                                  long long stride_b, const void* beta, void* c, cudaDataType, int ldc,
                                                  long long stride_c, int batch, cublasComputeType_t, cublasGemmAlgo_t);

  SharedLibrary library;
  GPUBENCH_SYMBOL(cublasGetStatusName);
  GPUBENCH_SYMBOL(cublasCreate_v2);
  GPUBENCH_SYMBOL(cublasDestroy_v2);
  GPUBENCH_SYMBOL(cublasSetMathMode);
  GPUBENCH_SYMBOL(cublasSetStream_v2);
  GPUBENCH_SYMBOL(cublasSetWorkspace_v2);
  GemmEx cublasGemmEx = reinterpret_cast<GemmEx>(require_symbol(library, "cublasGemmEx"));
  GemmStridedBatchedEx cublasGemmStridedBatchedEx =
      reinterpret_cast<GemmStridedBatchedEx>(require_symbol(library, "cublasGemmStridedBatchedEx"));
};

}  // namespace gpubench::cuda
