// What cuBLAS and cuBLASLt have in common: column-major operands, and the types that each card can multiply.
#pragma once

#include <cublas_v2.h>

#include "tests/virtual_gpu/library.hpp"

namespace gpubench::virtual_gpu {

// As stored, before any transpose.
struct BlasLayout {
  cudaDataType type = CUDA_R_32F;
  std::int64_t rows = 0, columns = 0, leading = 0, batch = 1, batch_stride = 0;
};

struct BlasProblem {
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType scale_type = CUDA_R_32F;
  cublasOperation_t op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N;
  BlasLayout a, b, c, d;
  bool has_bias = false, relu = false;  // cuBLASLt's epilogue.
};

struct BlasPointers {
  const void *alpha, *a, *b, *beta, *c;
  void* d;
  const void* bias = nullptr;  // One for each row of D, in D's type.
};

cudaDataType scale_type_of(cublasComputeType_t compute);
cublasStatus_t check_problem(const BlasProblem& problem, int compute_capability);
// `algorithm` gives the rank and the workspace.
cublasStatus_t queue_product(const Device* owner, cudaStream_t stream, const BlasProblem& problem,
                             const BlasPointers& pointers, LibraryWork algorithm);
const char* status_name(cublasStatus_t status);

}  // namespace gpubench::virtual_gpu
