#include <algorithm>
#include <iterator>

#include "backend/cuda/arithmetic.hpp"
#include "backend/cuda/cudnn.hpp"
#include "backend/cuda/lower_matmul.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

constexpr int kProductCandidates = 2;

Plans engine_plans(Lowering& context, const Conv& op) {
  Cudnn& cudnn = context.cudnn();
  Plans plans;
  for (const ConvPlan& plan : cudnn.plans(context.graph(), op)) {
    const auto launch = [&cudnn, &plan, op](const Bindings& at) {
      cudnn.execute(plan, at.address(op.x), at.address(op.w), at.address(op.y), at.workspace);
    };
    plans.push_back({plan.name, launch, plan.workspace_bytes});
    plans.back().library = true;
    plans.back().last_resort = plan.last_resort;
  }
  return plans;
}

// With channels innermost, a 1x1 convolution is a matrix product, and cuBLASLt's kernels may beat cuDNN's.
Plans product_plans(Lowering& context, const Conv& op) {
  const ConvSize size = size_of(context.graph(), op);
  const bool pointwise = size.kernel_height == 1 && size.kernel_width == 1 && op.stride == 1 && op.pad == 0;
  if (!pointwise || size.groups != 1 || context[op.x].layout != Layout::channels_last) return {};
  const std::int64_t pixels = size.batch * size.height * size.width;
  const auto plans = [&](Matmul product, MatmulSize product_size) {
    product.math = op.math;
    return matmul_plans(context, product, product_size, kProductCandidates);
  };
  try {
    if (op.pass == ConvPass::forward) {
      return plans({.a = op.x, .b = op.w, .out = op.y}, {pixels, size.filters, size.channels});
    }
    if (op.pass == ConvPass::data) {
      return plans({.a = op.y, .b = op.w, .out = op.x, .b_transposed = true}, {pixels, size.channels, size.filters});
    }
    return plans({.a = op.y, .b = op.x, .out = op.w, .a_transposed = true, .b_transposed = true},
                 {size.filters, size.channels, pixels});
  } catch (const Unsupported&) {
    return {};  // cuDNN's plans are enough.
  }
}

}  // namespace

Plans lower(Lowering& context, const Conv& op) {
  require_arithmetic(context.device(), context[op.x].dtype, op.math);
  if (Plans own = depthwise_plans(context, op); !own.empty()) return own;
  Plans plans = engine_plans(context, op);
  std::ranges::move(product_plans(context, op), std::back_inserter(plans));
  return plans;
}

}  // namespace gpubench::cuda
