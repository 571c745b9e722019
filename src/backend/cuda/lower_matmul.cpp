#include "backend/cuda/lower_matmul.hpp"

#include <utility>

#include "backend/cuda/gemm.hpp"
#include "kernels/bias.hpp"

namespace gpubench::cuda {
namespace {

constexpr int kCandidates = 8;

}  // namespace

Plans matmul_plans(Lowering& context, const Matmul& op, const MatmulSize& size, int most) {
  const GemmProblem problem{.m = size.m,
                            .n = size.n,
                            .k = size.k,
                            .a = {.row_stride = op.a_transposed ? size.m : size.k, .transposed = op.a_transposed},
                            .b = {.row_stride = op.b_transposed ? size.n : size.k, .transposed = op.b_transposed},
                            .out = {.row_stride = size.n},
                            .in_type = context[op.a].dtype,
                            .out_type = context[op.out].dtype,
                            .math = op.math,
                            .has_add = static_cast<bool>(op.add)};
  Plans plans;
  for (GemmAlgorithm& algorithm : gemm_algorithms(context, problem, most)) {
    auto launch = [op, size, type = problem.out_type, multiply = std::move(algorithm.launch)](const Bindings& at) {
      multiply(at.queue, {at.address(op.a), at.address(op.b), at.address(op.add), at.address(op.out), at.workspace});
      if (op.bias) kernels::add_bias(at.queue, type, at.address(op.out), at.as<float>(op.bias), size.m, size.n);
    };
    plans.push_back({std::move(algorithm.name), std::move(launch), algorithm.workspace_bytes});
  }
  return plans;
}

Plans lower(Lowering& context, const Matmul& op) {
  return matmul_plans(context, op, size_of(context.graph(), op), kCandidates);
}

}  // namespace gpubench::cuda
