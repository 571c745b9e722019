#include "tests/virtual_gpu/blas_rules.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace gpubench::virtual_gpu {
namespace {

struct TypeRule {
  cublasComputeType_t compute;
  cudaDataType in, out;
  int from_capability;
};

// tf32 and bf16 are listed from Maxwell on, since a real library may run them there on slow kernels.
constexpr auto kTypeRules = std::to_array<TypeRule>({
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, 50},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, 50},
    {CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F, CUDA_R_32F, 50},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, 50},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_16F, 50},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_32F, 50},
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, 53},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_16BF, 50},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_32F, 50},
    {CUBLAS_COMPUTE_32F, CUDA_R_8F_E4M3, CUDA_R_16BF, 89},
    {CUBLAS_COMPUTE_32F, CUDA_R_8F_E4M3, CUDA_R_16F, 89},
    {CUBLAS_COMPUTE_32F, CUDA_R_8F_E4M3, CUDA_R_32F, 89},
    {CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I, 61},
});

View view_of(const BlasLayout& layout, const void* data, cublasOperation_t op = CUBLAS_OP_N) {
  View view{const_cast<void*>(data),
            layout.type,
            {layout.batch, layout.rows, layout.columns, 1},
            {layout.batch_stride, 1, layout.leading, 0}};
  if (op != CUBLAS_OP_N) {
    std::swap(view.extent[1], view.extent[2]);
    std::swap(view.stride[1], view.stride[2]);
  }
  return view;
}

bool shapes_agree(const BlasProblem& problem) {
  const View a = view_of(problem.a, nullptr, problem.op_a), b = view_of(problem.b, nullptr, problem.op_b);
  const View c = view_of(problem.c, nullptr), d = view_of(problem.d, nullptr);
  return a.extent[0] == d.extent[0] && b.extent[0] == d.extent[0] && a.extent[1] == d.extent[1] &&
         a.extent[2] == b.extent[1] && b.extent[2] == d.extent[2] && c.extent == d.extent;
}

// fp8 counts in 16 bytes and int8 in 4 elements, and both want A transposed and B not.
bool suits_8_bit_kernels(const BlasProblem& problem) {
  const auto is_even = [&](const BlasLayout& layout) {
    const std::int64_t unit = problem.a.type == CUDA_R_8I ? 4 : 16 / bytes_of(layout.type);
    return layout.rows % unit == 0 && layout.leading % unit == 0 && layout.batch_stride % unit == 0;
  };
  return problem.op_a == CUBLAS_OP_T && problem.op_b == CUBLAS_OP_N &&
         std::ranges::all_of(std::array{problem.a, problem.b, problem.c, problem.d}, is_even);
}

Rounding rounding_of(cublasComputeType_t compute, int compute_capability) {
  if (compute == CUBLAS_COMPUTE_16F) return {.fp16_sum_every = compute_capability >= 70 ? 16 : 1};
  return {.tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32 && compute_capability >= 80};
}

}  // namespace

cudaDataType scale_type_of(cublasComputeType_t compute) {
  switch (compute) {
    case CUBLAS_COMPUTE_64F: return CUDA_R_64F;
    case CUBLAS_COMPUTE_16F: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I: return CUDA_R_32I;
    default: return CUDA_R_32F;
  }
}

cublasStatus_t check_problem(const BlasProblem& problem, int compute_capability) {
  for (const BlasLayout& layout : {problem.a, problem.b, problem.c, problem.d}) {
    if (layout.leading < layout.rows) return refuse(CUBLAS_STATUS_INVALID_VALUE, "a leading dimension is too small");
  }
  if (!shapes_agree(problem)) return refuse(CUBLAS_STATUS_INVALID_VALUE, "the matrices' shapes do not agree");
  const auto rule = std::ranges::find_if(kTypeRules, [&](const TypeRule& it) {
    return it.compute == problem.compute && it.in == problem.a.type && it.out == problem.d.type;
  });
  if (rule == kTypeRules.end() || problem.b.type != problem.a.type || problem.c.type != problem.d.type ||
      problem.scale_type != scale_type_of(problem.compute)) {
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "cuBLAS has no such combination of data, compute and scale types");
  }
  if (compute_capability < rule->from_capability) return CUBLAS_STATUS_ARCH_MISMATCH;
  if (bytes_of(problem.a.type) == 1 && !suits_8_bit_kernels(problem)) return CUBLAS_STATUS_NOT_SUPPORTED;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t queue_product(const Device* owner, cudaStream_t stream, const BlasProblem& problem,
                             const BlasPointers& pointers, LibraryWork algorithm) {
  const BlasLayout bias{problem.d.type, problem.d.rows, problem.d.columns, 0, problem.d.batch, 0};
  const Product product{view_of(problem.a, pointers.a, problem.op_a),
                        view_of(problem.b, pointers.b, problem.op_b),
                        view_of(problem.c, pointers.c),
                        view_of(problem.d, pointers.d),
                        load(pointers.alpha, problem.scale_type, 0),
                        load(pointers.beta, problem.scale_type, 0),
                        rounding_of(problem.compute, owner->card.compute_capability),
                        view_of(bias, problem.has_bias ? pointers.bias : nullptr),
                        problem.relu};
  algorithm.compute = [product] { product.run(); };
  algorithm.inputs = {product.a, product.b};
  if (product.beta != 0) algorithm.inputs.push_back(product.c);
  if (problem.has_bias) algorithm.inputs.push_back(product.bias);
  algorithm.output = product.d;
  algorithm.flops = product.flops();
  const Outcome outcome = queue_library_work(owner, stream, algorithm);
  if (outcome == Outcome::declined) return CUBLAS_STATUS_NOT_SUPPORTED;
  return outcome == Outcome::queued ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

const char* status_name(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_ARCH_MISMATCH: return "CUBLAS_STATUS_ARCH_MISMATCH";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "<unknown>";
  }
}

}  // namespace gpubench::virtual_gpu
