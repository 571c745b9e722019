#include "backend/cuda/gemm_call.hpp"

#include <cuda_fp16.h>

#include <cstring>
#include <stdexcept>

namespace gpubench::cuda {
namespace {

cudaDataType data_type(DType type) {
  switch (type) {
    case DType::f64: return CUDA_R_64F;
    case DType::f32: return CUDA_R_32F;
    case DType::f16: return CUDA_R_16F;
    case DType::bf16: return CUDA_R_16BF;
    case DType::f8: return CUDA_R_8F_E4M3;
    case DType::i8: return CUDA_R_8I;
    case DType::i32: return CUDA_R_32I;
    default: throw std::logic_error("cuBLAS has no such type");
  }
}

// CUBLAS_COMPUTE_32F is true fp32: tf32 has to be asked for.
cublasComputeType_t compute_type(const GemmProblem& problem) {
  if (problem.in_type == DType::f64) return CUBLAS_COMPUTE_64F;
  if (problem.in_type == DType::i8) return CUBLAS_COMPUTE_32I;
  if (problem.in_type == DType::f32 && problem.math == Math::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return problem.math == Math::fp16_sum ? CUBLAS_COMPUTE_16F : CUBLAS_COMPUTE_32F;
}

cudaDataType scale_type(cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_64F) return CUDA_R_64F;
  if (compute == CUBLAS_COMPUTE_32I) return CUDA_R_32I;
  return compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F : CUDA_R_32F;
}

cublasLtEpilogue_t epilogue_of(Epilogue epilogue) {
  if (epilogue == Epilogue::none) return CUBLASLT_EPILOGUE_DEFAULT;
  return epilogue == Epilogue::bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_RELU_BIAS;
}

GemmCall::Scalar scalar(cudaDataType type, float value) {
  const auto stored = [](auto typed) {
    GemmCall::Scalar result;
    std::memcpy(result.bytes.data(), &typed, sizeof typed);
    return result;
  };
  if (type == CUDA_R_64F) return stored(double{value});
  if (type == CUDA_R_32I) return stored(static_cast<std::int32_t>(value));
  return type == CUDA_R_16F ? stored(__half_raw(__float2half_rn(value))) : stored(value);
}

// A row-major [outer, inner] is a column-major inner x outer.
GemmCall::Matrix column_major(const GemmProblem::Matrix& matrix, DType type, std::int64_t outer, std::int64_t inner,
                              bool transpose) {
  return {.type = data_type(type),
          .rows = matrix.transposed ? outer : inner,
          .columns = matrix.transposed ? inner : outer,
          .leading = matrix.row_stride,
          .batch_stride = matrix.batch_stride,
          .alignment = matrix.alignment,
          .operation = transpose ? CUBLAS_OP_T : CUBLAS_OP_N};
}

auto make_operation(const CublasLtApi& api, const GemmCall& call) {
  cublasLtMatmulDesc_t raw = nullptr;
  api.check(api.cublasLtMatmulDescCreate(&raw, call.compute, call.scale), "cublasLtMatmulDescCreate");
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation(raw, api.cublasLtMatmulDescDestroy);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, std::int32_t value) {
    api.check(api.cublasLtMatmulDescSetAttribute(raw, name, &value, sizeof value), "cublasLtMatmulDescSetAttribute");
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, call.first.operation);
  set(CUBLASLT_MATMUL_DESC_TRANSB, call.second.operation);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, call.epilogue);
  return operation;
}

auto make_layout(const CublasLtApi& api, const GemmCall::Matrix& matrix, std::int64_t batch) {
  cublasLtMatrixLayout_t raw = nullptr;
  api.check(api.cublasLtMatrixLayoutCreate(&raw, matrix.type, matrix.rows, matrix.columns, matrix.leading),
            "cublasLtMatrixLayoutCreate");
  std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout(raw, api.cublasLtMatrixLayoutDestroy);
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    api.check(api.cublasLtMatrixLayoutSetAttribute(raw, name, &value, sizeof value),
              "cublasLtMatrixLayoutSetAttribute");
  };
  if (batch > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  }
  return layout;
}

auto make_preference(const CublasLtApi& api, const GemmCall& call, std::uint64_t max_workspace_bytes) {
  cublasLtMatmulPreference_t raw = nullptr;
  api.check(api.cublasLtMatmulPreferenceCreate(&raw), "cublasLtMatmulPreferenceCreate");
  std::shared_ptr<cublasLtMatmulPreferenceOpaque_t> preference(raw, api.cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    api.check(api.cublasLtMatmulPreferenceSetAttribute(raw, name, &value, sizeof value),
              "cublasLtMatmulPreferenceSetAttribute");
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_workspace_bytes);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, call.first.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, call.second.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, call.result.alignment);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, call.result.alignment);
  if (call.result.type != call.scale) {  // The other schemes would add the parts of a split sum in 16 bits.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }
  return preference;
}

}  // namespace

GemmCall::GemmCall(const GemmProblem& problem)
    : m(problem.n),
      n(problem.m),
      k(problem.k),
      batch(problem.batch),
      first(column_major(problem.b, problem.in_type, problem.n, problem.k, !problem.b.transposed)),
      second(column_major(problem.a, problem.in_type, problem.m, problem.k, problem.a.transposed)),
      result(column_major(problem.out, problem.out_type, problem.m, problem.n, false)),
      compute(compute_type(problem)),
      scale(scale_type(compute)),
      alpha(scalar(scale, problem.alpha)),
      beta(scalar(scale, problem.has_add ? 1 : 0)),
      epilogue(epilogue_of(problem.epilogue)) {}

GemmDescriptors::GemmDescriptors(const CublasLtApi& api, const GemmCall& call, std::uint64_t max_workspace_bytes)
    : operation(make_operation(api, call)),
      first(make_layout(api, call.first, call.batch)),
      second(make_layout(api, call.second, call.batch)),
      result(make_layout(api, call.result, call.batch)),
      preference(make_preference(api, call, max_workspace_bytes)) {
  // The heuristic never reads the bias, but takes its alignment from the address. No memory exists yet.
  alignas(256) static constexpr std::byte kAlignedLikeABias{};
  if (call.epilogue != CUBLASLT_EPILOGUE_DEFAULT) set_bias(api, &kAlignedLikeABias);
}

void GemmDescriptors::set_bias(const CublasLtApi& api, const void* bias) const {
  api.check(api.cublasLtMatmulDescSetAttribute(operation.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                               static_cast<const void*>(&bias), sizeof bias),
            "cublasLtMatmulDescSetAttribute");
}

}  // namespace gpubench::cuda
