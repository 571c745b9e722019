// An encoder's ops, other than attention.
#include <fmt/format.h>

#include "backend/cuda/operand.hpp"
#include "gpubench/errors.hpp"
#include "kernels/encoder.hpp"
#include "kernels/layer_norm.hpp"
#include "kernels/rows.hpp"

namespace gpubench::cuda {
namespace {

kernels::Images unfolded_images(const Tensor& x) {
  const auto extent = [&](std::size_t axis) { return static_cast<int>(x.shape[axis]); };
  if (x.shape.size() == 3) return {x.dtype, x.shape[0], extent(2), 1, extent(1), true};
  return {x.dtype, x.shape[0], extent(1), extent(2), extent(3), x.layout == Layout::channels_last};
}

kernels::Sequences sequences_of(const Tensor& all, std::int64_t tokens) {
  return {all.rows() / tokens, tokens, all.columns()};
}

kernels::NormRows rows_of(const Tensor& x) { return {x.dtype, x.rows(), static_cast<int>(x.columns())}; }

}  // namespace

Plans lower(Lowering& context, const Unfold& op) {
  const kernels::Images images = unfolded_images(context[op.x]);
  const Operand x{context, op.x}, out{context, op.out};
  return only_plan("unfold", [=](const Bindings& at) {
    kernels::unfold(at.queue, images, {op.height, op.width, op.stride, op.pad}, x.in(at), out.in(at));
  });
}

Plans lower(Lowering& context, const AddPositions& op) {
  const kernels::Sequences size = sequences_of(context[op.out], context[op.table].rows());
  const Operand x{context, op.x}, first{context, op.first}, table{context, op.table}, out{context, op.out};
  return only_plan("add positions", [=](const Bindings& at) {
    kernels::add_positions(at.queue, size, x.in(at), first.in(at), table.in(at), out.in(at));
  });
}

Plans lower(Lowering& context, const AddPositionsBackward& op) {
  const kernels::Sequences size = sequences_of(context[op.dy], context[op.d_table].rows());
  const Operand dy{context, op.dy}, dx{context, op.dx}, d_first{context, op.d_first}, d_table{context, op.d_table};
  return only_plan("add positions backward", [=](const Bindings& at) {
    kernels::add_positions_backward(at.queue, size, dy.in(at), dx.in(at), d_first.in(at), d_table.in(at));
  });
}

Plans lower(Lowering& context, const LayerNorm& op) {
  return only_plan("layer norm", [op, size = rows_of(context[op.x])](const Bindings& at) {
    kernels::layer_norm(at.queue, {size, at.address(op.x), at.as<float>(op.gain), at.as<float>(op.bias),
                                   at.address(op.y), at.as<float>(op.saved), op.epsilon});
  });
}

Plans lower(Lowering& context, const LayerNormBackward& op) {
  const kernels::NormRows size = rows_of(context[op.x]);
  if (size.columns > kernels::LayerNormBackwardArgs::kMaxColumns) {
    throw Unsupported(fmt::format("training a layer norm on a GPU needs a width of at most {}, and this one's is {}",
                                  kernels::LayerNormBackwardArgs::kMaxColumns, size.columns));
  }
  const auto launch = [op, size](const Bindings& at) {
    kernels::layer_norm_backward(at.queue, {size, at.address(op.x), at.as<float>(op.gain), at.as<float>(op.saved),
                                            at.address(op.dy), at.address(op.add), at.address(op.dx),
                                            at.as<float>(op.d_gain), at.as<float>(op.d_bias), at.workspace});
  };
  return {{.name = "layer norm backward",
           .launch = launch,
           .workspace_bytes = kernels::layer_norm_backward_workspace(size, context.device().sm_count)}};
}

Plans lower(Lowering& context, const Gelu& op) {
  const std::int64_t count = context[op.x].elements();
  const Operand x{context, op.x}, y{context, op.y};
  return only_plan("gelu", [=](const Bindings& at) { kernels::gelu_forward(at.queue, count, x.in(at), y.in(at)); });
}

Plans lower(Lowering& context, const ActivationBackward& op) {
  const std::int64_t count = context[op.x].elements();
  const Operand x{context, op.x}, dy{context, op.dy}, dx{context, op.dx};
  const auto backward = op.activation == Activation::gelu ? kernels::gelu_backward : kernels::relu_backward;
  return only_plan("activation backward",
                   [=](const Bindings& at) { backward(at.queue, count, x.in(at), dy.in(at), dx.in(at)); });
}

Plans lower(Lowering& context, const FirstRows& op) {
  const kernels::Sequences size = sequences_of(context[op.x], context[op.x].rows() / context[op.out].rows());
  const Operand x{context, op.x}, out{context, op.out};
  return only_plan("first rows", [=](const Bindings& at) {
    kernels::copy_rows(at.queue, x.in(at), {.step = size.tokens}, out.in(at), size.count, size.width);
  });
}

Plans lower(Lowering& context, const FirstRowsBackward& op) {
  const kernels::Sequences size = sequences_of(context[op.dx], context[op.dx].rows() / context[op.dy].rows());
  const Operand dy{context, op.dy}, dx{context, op.dx};
  return only_plan("first rows backward",
                   [=](const Bindings& at) { kernels::first_rows_backward(at.queue, size, dy.in(at), dx.in(at)); });
}

}  // namespace gpubench::cuda
