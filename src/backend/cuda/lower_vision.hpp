// Our own kernels' part in a convolution.
#pragma once

#include "backend/cuda/lowering.hpp"

namespace gpubench::cuda {

// Empty if our kernels do not cover the op.
Plans depthwise_plans(Lowering& context, const Conv& op);

// The plans, which write the plain sums to y, each followed by one pass for the op's epilogue.
Plans with_epilogue_pass(const Lowering& context, const Conv& op, Plans plans);

}  // namespace gpubench::cuda
