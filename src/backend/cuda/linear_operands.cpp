#include "backend/cuda/linear_operands.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"
#include "kernels/product_loop.hpp"

namespace gpubench::cuda {

LinearOperands::LinearOperands(const Lowering& context, const Linear& op)
    : rows(static_cast<int>(context[op.x].rows())),
      k(static_cast<int>(context[op.x].columns())),
      op_(op),
      x_(context, op.x),
      add_(context, op.add),
      out_(context, op.out),
      k_cache_(context, op.append.k_cache),
      v_cache_(context, op.append.v_cache) {
  for (const TensorId weight : op.weights) {
    matrices_.push_back({.type = context[weight].dtype, .first = n, .rows = static_cast<int>(context[weight].rows())});
    n += matrices_.back().rows;
  }
  using Kind = kernels::Epilogue::Kind;
  epilogue_.width = op.out ? static_cast<int>(context[op.out].columns()) : 0;
  if (op.glu != Glu::none) epilogue_.kind = Kind::gated;
  constexpr float kGeluSlope = 1.59576912F;  // 2 * sqrt(2 / pi), since (1 + tanh(x)) / 2 is sigmoid(2 * x).
  if (op.glu == Glu::geglu) epilogue_.glu = {.slope = kGeluSlope, .cubic = 0.044715F * kGeluSlope};
  if (op.glu == Glu::clamped_swiglu) epilogue_.glu = {.slope = kGluAlpha, .shift = 1, .limit = kGluLimit};
  if (op.activation == Activation::gelu) epilogue_.kind = Kind::gelu;
  if (!op.append.k_cache) return;
  const graph::AttentionSize size = graph::append_size(context.graph(), op);
  epilogue_.kind = Kind::append;
  epilogue_.queries = static_cast<int>(size.queries);
  epilogue_.kv_heads = static_cast<int>(size.kv_heads);
  epilogue_.head_dim = static_cast<int>(size.head_dim);
  epilogue_.capacity = static_cast<int>(size.capacity);
}

kernels::LinearInput LinearOperands::input(const Bindings& at) const {
  return {x_.in(at), rows, k, at.as<float>(op_.norm_gain), at.as<float>(op_.norm_bias), op_.epsilon};
}

std::vector<kernels::WeightMatrix> LinearOperands::matrices(const Bindings& at) const {
  std::vector<kernels::WeightMatrix> bound = matrices_;
  for (std::size_t i = 0; i < bound.size(); ++i) bound[i].data = at.address(op_.weights[i]);
  return bound;
}

kernels::Epilogue LinearOperands::epilogue(const Bindings& at) const {
  kernels::Epilogue bound = epilogue_;
  bound.bias = at.as<float>(op_.bias);
  bound.add = add_.in(at);
  bound.out = out_.in(at);
  bound.k_cache = k_cache_.in(at);
  bound.v_cache = v_cache_.in(at);
  bound.positions = at.as<std::int32_t>(op_.append.positions);
  bound.frequencies = at.as<float>(op_.append.frequencies);
  return bound;
}

std::int64_t quantized_count(const Lowering& context, const Linear& op) {
  return std::ranges::count_if(op.weights, [&](TensorId weight) { return is_quantized(context[weight].dtype); });
}

QuantizedWorkspace::QuantizedWorkspace(std::int64_t rows, std::int64_t k) : scales_at_(graph::aligned_size(rows * k)) {
  bytes = scales_at_ + graph::aligned_size(rows * k / kInt8Block * 2 * size_of(DType::f32));
}

std::vector<kernels::MmqShape> mmq_shapes(const DeviceInfo& device, std::int64_t usual_rows, std::int64_t most_rows) {
  const int code = kernels::compiled_capability(device.compute_capability);
  const bool has_dp4a_kernel = code >= kernels::kFirstWithDp4aMmq && code <= kernels::kLastWithDp4aMmq;
  std::vector<kernels::MmqShape> shapes;
  for (const bool tensor_cores : {true, false}) {
    if (tensor_cores ? code < kernels::kFirstWithMmaMmq : !has_dp4a_kernel) continue;
    for (int index = 0; index < std::ssize(kernels::kMmqTiles); ++index) {
      // Not the smallest where it would unpack the weights many times, nor any where a smaller holds all the rows.
      if (index == 0 ? usual_rows <= 3 * kernels::kMmqTiles[0].tokens
                     : most_rows > kernels::kMmqTiles[index - 1].tokens) {
        shapes.push_back({index, tensor_cores});
      }
    }
  }
  return shapes;
}

std::string mmq_name(kernels::MmqShape shape) {
  const kernels::MmqTile& tile = kernels::kMmqTiles[shape.tile];
  return fmt::format("mmq by {}, {}x{} tiles{}", shape.tensor_cores ? "mma" : "dp4a", tile.weight_rows, tile.tokens,
                     shape.splits > 1 ? ", split-K" : "");
}

}  // namespace gpubench::cuda
