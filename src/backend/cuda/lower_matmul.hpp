#pragma once

#include "backend/cuda/lowering.hpp"
#include "graph/describe.hpp"

namespace gpubench::cuda {

// Plans for a product whose tensors are dense matrices of this size, whatever their shapes say.
Plans matmul_plans(Lowering& context, const Matmul& op, const graph::MatmulSize& size, int most);

}  // namespace gpubench::cuda
