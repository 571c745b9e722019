#include "backend/cuda/linear_operands.hpp"

#include "graph/describe.hpp"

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

}  // namespace gpubench::cuda
