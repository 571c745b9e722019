#include "backend/cuda/gemm.hpp"

#include <fmt/format.h>

#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/cublaslt.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

// The 8-bit kernels move whole words along k, and along the rows of the result.
void require_shape(const GemmProblem& problem) {
  if (size_of(problem.in_type) != 1) return;
  const std::string_view type = name_of(problem.in_type);
  if (problem.a.transposed || problem.b.transposed) {
    throw Unsupported(fmt::format("cuBLASLt multiplies {} matrices only when k is innermost in both", type));
  }
  const int k_step = problem.in_type == DType::f8 ? 16 : 4;
  const int n_step = problem.in_type == DType::f8 ? 8 : 4;
  if (problem.k % k_step != 0 || problem.n % n_step != 0) {
    throw Unsupported(fmt::format("{} in cuBLASLt needs k to be a multiple of {} and n of {}, and they are {} and {}",
                                  type, k_step, n_step, problem.k, problem.n));
  }
}

}  // namespace

std::vector<GemmAlgorithm> gemm_algorithms(Lowering& context, const GemmProblem& problem, int most) {
  require_arithmetic(context.device(), problem.in_type, problem.math);
  require_shape(problem);
  const std::vector<GemmAlgorithm>& algorithms = context.cublaslt().algorithms(problem, most);
  if (algorithms.empty()) {
    throw Unsupported(fmt::format("cuBLASLt has no {} algorithm for m={} n={} k={} on this card; try multiples of 16",
                                  name_of(problem.in_type), problem.m, problem.n, problem.k));
  }
  return algorithms;
}

}  // namespace gpubench::cuda
