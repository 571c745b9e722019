// A GemmProblem in cuBLAS's terms. Its matrices are column-major, so a row-major result is its transpose:
// out^T = b * a^T. Our b is its first operand, and our n its number of rows.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "backend/cuda/cublas.hpp"
#include "backend/cuda/gemm.hpp"

namespace gpubench::cuda {

struct GemmCall {
  explicit GemmCall(const GemmProblem& problem);

  struct Matrix {
    cudaDataType type;
    std::int64_t rows, columns;  // As stored, before `operation`.
    std::int64_t leading, batch_stride;
    std::uint32_t alignment;
    cublasOperation_t operation;
  };
  // A value in the scale type, which is all that the library knows of it.
  struct alignas(16) Scalar {
    std::array<std::byte, 16> bytes{};
  };

  std::int64_t m, n, k, batch;
  Matrix first, second, result;
  cublasComputeType_t compute;
  cudaDataType scale;
  Scalar alpha, beta;
  cublasLtEpilogue_t epilogue;
};

// cuBLASLt's descriptors of a call. Making them takes no GPU. Throws Unsupported.
struct GemmDescriptors {
  GemmDescriptors(const CublasLtApi& api, const GemmCall& call, std::uint64_t max_workspace_bytes);
  // For the calls that follow. Each takes its own copy of the address.
  void set_bias(const CublasLtApi& api, const void* bias) const;

  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation;
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> first, second, result;
  std::shared_ptr<cublasLtMatmulPreferenceOpaque_t> preference;
};

}  // namespace gpubench::cuda
