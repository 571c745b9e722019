#include "backend/cuda/lower_matmul.hpp"

#include <iterator>
#include <utility>

#include "backend/cuda/gemm.hpp"
#include "gpubench/errors.hpp"
#include "graph/memory_plan.hpp"
#include "kernels/bias.hpp"
#include "kernels/rows.hpp"

namespace gpubench::cuda {
namespace {

constexpr int kCandidates = 8;

GemmPointers pointers_of(const Matmul& op, const Bindings& at) {
  return {at.address(op.a), at.address(op.b), at.address(op.add), at.address(op.out), at.workspace};
}

kernels::AfterBias after_bias(Activation activation) {
  if (activation == Activation::gelu) return kernels::AfterBias::gelu;
  return activation == Activation::relu ? kernels::AfterBias::relu : kernels::AfterBias::nothing;
}

// Any bias and activation take a pass of our own over the result.
Plans plain_plans(Lowering& context, const Matmul& op, const GemmProblem& problem, int most) {
  Plans plans;
  for (GemmAlgorithm& algorithm : gemm_algorithms(context, problem, most)) {
    auto launch = [op, problem, multiply = std::move(algorithm.launch)](const Bindings& at) {
      multiply(at.queue, pointers_of(op, at));
      if (!op.bias) return;
      kernels::add_bias(at.queue, {at.address(op.out), problem.out_type}, at.as<float>(op.bias),
                        after_bias(op.activation), problem.m, problem.n);
    };
    plans.push_back({std::move(algorithm.name), std::move(launch), algorithm.workspace_bytes});
    plans.back().library = true;
  }
  return plans;
}

// The library wants the bias in the result's type, so for a 16-bit result a small launch rounds it first.
Plans epilogue_plans(Lowering& context, const Matmul& op, GemmProblem problem, int most) {
  problem.epilogue = op.activation == Activation::relu ? Epilogue::bias_relu : Epilogue::bias;
  const bool rounds = problem.out_type != DType::f32;
  Plans plans;
  for (const GemmAlgorithm& algorithm : gemm_algorithms(context, problem, most)) {
    const std::int64_t rounded_at = graph::aligned_size(algorithm.workspace_bytes);
    auto launch = [=, multiply = algorithm.launch](const Bindings& at) {
      const kernels::Array given{at.address(op.bias), DType::f32};
      const kernels::Array bias = rounds ? kernels::Array{at.workspace + rounded_at, problem.out_type} : given;
      if (rounds) kernels::copy_rows(at.queue, given, {}, bias, 1, problem.n);
      GemmPointers pointers = pointers_of(op, at);
      pointers.bias = bias.data;
      multiply(at.queue, pointers);
    };
    plans.push_back({algorithm.name + " with the bias", std::move(launch),
                     rounded_at + (rounds ? problem.n * size_of(problem.out_type) : 0)});
    plans.back().library = true;
  }
  return plans;
}

}  // namespace

Plans matmul_plans(Lowering& context, const Matmul& op, const graph::MatmulSize& size, int most) {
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
  Plans plain = plain_plans(context, op, problem, most);
  if (!op.bias || op.activation == Activation::gelu) return plain;  // The library's GELU is the approximation by tanh.
  try {
    Plans plans = epilogue_plans(context, op, problem, most);
    std::ranges::move(plain, std::back_inserter(plans));
    return plans;
  } catch (const Unsupported&) {
    return plain;  // Older cards have few epilogues.
  }
}

Plans lower(Lowering& context, const Matmul& op) {
  return matmul_plans(context, op, graph::size_of(context.graph(), op), kCandidates);
}

}  // namespace gpubench::cuda
