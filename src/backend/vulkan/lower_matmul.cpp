#include "backend/vulkan/tiling.hpp"

namespace gpubench::vulkan {

Plans lower(const Lowering& context, const Matmul& op) {
  const graph::MatmulSize size = graph::size_of(context.graph, op);
  const DType type = context.type_of(op.a);
  const bool wide_reads = type == DType::f32 && (op.a_transposed || op.b_transposed);
  Plans plans;
  for (const Tiling& tiling : tilings(context, type, op.math, size.m, size.n, wide_reads)) {
    const shaders::Product kernel{
        .mode = shaders::kDense,
        .a_type = type,
        .b_type = type,
        .out_type = context.type_of(op.out),
        .bias_type = DType::f32,
        .a_transposed = op.a_transposed,
        .b_transposed = op.b_transposed,
        .a_aligned = is_aligned(tiling.unit, op.a_transposed, op.a_transposed ? size.m : size.k),
        .b_aligned = is_aligned(tiling.unit, op.b_transposed, op.b_transposed ? size.n : size.k)};
    const auto launch = [=](const Bindings& at) {
      tiling.dispatch(at, kernel,
                      {.activation = op.activation,
                       .a = at(op.a),
                       .b = at(op.b),
                       .to = at(op.out),
                       .bias = at(op.bias),
                       .add = at(op.add),
                       .m = size.m,
                       .n = size.n,
                       .k = size.k,
                       .k_per_split = size.k,
                       .out_pitch = size.n});
    };
    plans.push_back({.name = tiling.name(),
                     .launch = launch,
                     .numerics = {.fp16_sums = op.math == Math::fp16_sum},
                     .warning = arithmetic_warning(context, tiling.unit, type)});
  }
  return plans;
}

}  // namespace gpubench::vulkan
