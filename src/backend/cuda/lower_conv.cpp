#include <algorithm>
#include <iterator>
#include <utility>

#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/cudnn.hpp"
#include "backend/cuda/gemm.hpp"
#include "backend/cuda/lower_matmul.hpp"
#include "backend/cuda/lower_vision.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

constexpr int kEngineCandidates = 10;
constexpr int kUnfusedCandidates = 4;  // Beside fused ones. FFT and 6x6 Winograd engines take no epilogue.
constexpr int kProductCandidates = 2;

void append(Plans& plans, Plans more) { std::ranges::move(more, std::back_inserter(plans)); }

// For plans that the op can do without.
template <class Make>
Plans if_supported(const Make& make) {
  try {
    return make();
  } catch (const Unsupported&) {
    return {};
  }
}

Plans engine_plans(Lowering& context, const Conv& op, int most) {
  Cudnn& cudnn = context.cudnn();
  Plans plans;
  for (const ConvPlan& engine : cudnn.plans(context.graph(), op, most)) {
    Plan& plan = plans.emplace_back();
    plan.name = op.bias ? engine.name + " with the epilogue" : engine.name;
    plan.launch = [&cudnn, &engine, op](const Bindings& at) { cudnn.execute(engine, op, at); };
    plan.workspace_bytes = engine.workspace_bytes;
    plan.library = true;
    plan.last_resort = engine.last_resort;
    plan.numerics = engine.numerics;
  }
  return plans;
}

// With channels innermost, a 1x1 convolution is a matrix product, and cuBLASLt's kernels may beat cuDNN's.
bool is_product(const Lowering& context, const Conv& op) {
  const graph::ConvSize size = graph::size_of(context.graph(), op);
  return size.kernel_height == 1 && size.kernel_width == 1 && op.stride == 1 && op.pad == 0 && size.groups == 1 &&
         context[op.x].layout == Layout::channels_last;
}

Plans product_plans(Lowering& context, const Conv& op) {
  const graph::ConvSize size = graph::size_of(context.graph(), op);
  const std::int64_t pixels = size.batch * size.height * size.width;
  const auto plans = [&](Matmul product, graph::MatmulSize product_size) {
    product.math = op.math;
    return matmul_plans(context, product, product_size, kProductCandidates);
  };
  if (op.pass == ConvPass::forward) {
    return plans({.a = op.x, .b = op.w, .out = op.y}, {pixels, size.filters, size.channels});
  }
  if (op.pass == ConvPass::data) {
    return plans({.a = op.y, .b = op.w, .out = op.x, .b_transposed = true}, {pixels, size.channels, size.filters});
  }
  return plans({.a = op.y, .b = op.x, .out = op.w, .a_transposed = true, .b_transposed = true},
               {size.filters, size.channels, pixels});
}

Plans fused_product_plans(Lowering& context, const Conv& op) {
  const graph::ConvSize size = graph::size_of(context.graph(), op);
  const GemmProblem problem{.m = size.batch * size.height * size.width,
                            .n = size.filters,
                            .k = size.channels,
                            .a = {.row_stride = size.channels},
                            .b = {.row_stride = size.channels},
                            .out = {.row_stride = size.filters},
                            .in_type = context[op.x].dtype,
                            .out_type = context[op.y].dtype,
                            .math = op.math,
                            .has_add = static_cast<bool>(op.add),
                            .epilogue = op.activation == Activation::relu ? Epilogue::bias_relu : Epilogue::bias};
  Plans plans;
  for (const GemmAlgorithm& algorithm : gemm_algorithms(context, problem, kProductCandidates)) {
    const auto launch = [op, multiply = algorithm.launch](const Bindings& at) {
      multiply(at.queue, {at.address(op.x), at.address(op.w), at.address(op.add), at.address(op.y), at.workspace,
                          at.address(op.bias)});
    };
    plans.push_back({algorithm.name + " with the epilogue", launch, algorithm.workspace_bytes});
    plans.back().library = true;
  }
  return plans;
}

Plans plain_plans(Lowering& context, const Conv& op, int engines) {
  Plans plans = engine_plans(context, op, engines);
  if (is_product(context, op)) append(plans, if_supported([&] { return product_plans(context, op); }));
  return plans;
}

// cuBLASLt has no ReLU6, and cuDNN has it only in its generic engine and in those that it compiles at run time.
Plans epilogue_plans(Lowering& context, const Conv& op) {
  Plans plans = if_supported([&] { return engine_plans(context, op, kEngineCandidates); });
  std::erase_if(plans, [](const Plan& plan) { return plan.last_resort; });
  const int unfused = plans.empty() ? kEngineCandidates : kUnfusedCandidates;
  if (is_product(context, op) && op.activation != Activation::relu6) {
    append(plans, if_supported([&] { return fused_product_plans(context, op); }));
  }
  const Conv sums{op.x, op.w, op.y, op.pass, op.stride, op.pad, op.math};
  append(plans, with_epilogue_pass(context, op, plain_plans(context, sums, unfused)));
  return plans;
}

}  // namespace

Plans lower(Lowering& context, const Conv& op) {
  require_arithmetic(context.device(), context[op.x].dtype, op.math);
  if (Plans own = depthwise_plans(context, op); !own.empty()) return own;
  return op.bias ? epilogue_plans(context, op) : plain_plans(context, op, kEngineCandidates);
}

}  // namespace gpubench::cuda
