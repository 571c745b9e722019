#include "graph/backward.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "graph/describe.hpp"

namespace gpubench::graph {
namespace {

class Backward {
 public:
  Backward(const Builder& builder, const std::vector<Op>& forward, const std::vector<TensorId>& parameters)
      : builder_(builder) {
    for (const TensorId parameter : parameters) wanted_.insert(parameter.index);
    for (const Op& op : forward) {
      const Operands used = operands(op);
      if (!std::ranges::any_of(used.reads, [&](TensorId id) { return wants(id); })) continue;
      for (const TensorId id : used.writes) wanted_.insert(id.index);
    }
  }

  void contribute(TensorId tensor, TensorId gradient) { parts_[tensor.index].push_back(gradient); }
  TensorId gradient(TensorId tensor) { return summed_down_to(1, tensor).at(0); }

  void through(const Op& op) {
    const Operands used = operands(op);
    if (used.reads.empty() || used.writes.empty() || !parts_.contains(used.writes.front().index)) return;
    std::visit([&](const auto& held) { derive(held); }, op);
  }

 private:
  bool wants(TensorId tensor) const { return wanted_.contains(tensor.index); }

  // A tensor that several ops read gets a part of its gradient from each.
  const std::vector<TensorId>& summed_down_to(std::size_t count, TensorId tensor) {
    std::vector<TensorId>& parts = parts_[tensor.index];
    while (parts.size() > count) {
      const TensorId last = parts.back();
      parts.pop_back();
      const TensorId sum = builder_.temporary_like(tensor, builder_[tensor].name + ".grad");
      builder_.emit(Add{.a = parts.back(), .b = last, .out = sum});
      parts.back() = sum;
    }
    return parts;
  }

  // What has arrived so far, if anything, for an op that adds it as it writes its own part. That saves a pass over
  // memory.
  TensorId take_parts(TensorId tensor) {
    const TensorId sum = parts_.contains(tensor.index) ? gradient(tensor) : TensorId{};
    parts_.erase(tensor.index);
    return sum;
  }

  TensorId new_part(TensorId tensor) {
    if (!tensor) return {};
    const TensorId part = builder_.temporary_like(tensor, builder_[tensor].name + ".grad");
    contribute(tensor, part);
    return part;
  }

  template <class AnyOp>
  void derive(const AnyOp& op) {
    throw std::logic_error(std::string(kind_of(op)) + " has no backward pass");
  }

  TensorId before_activation(const Matmul& op) {
    const TensorId dy = gradient(op.out);
    if (op.activation == Activation::none) return dy;
    if (op.activation != Activation::relu) throw std::logic_error("only a relu in a Matmul has a backward pass");
    const TensorId passed = builder_.temporary_like(dy, builder_[dy].name);
    builder_.emit(ActivationBackward{op.out, dy, passed, Activation::relu});
    return passed;
  }

  void derive(const Matmul& op) {
    if (op.a_transposed || op.b_transposed) throw std::logic_error("a transposed Matmul has no backward pass");
    const TensorId dy = before_activation(op);
    if (op.add) contribute(op.add, dy);
    if (op.bias) builder_.emit(ColumnSum{dy, new_part(op.bias)});
    builder_.emit(
        Matmul{.a = dy, .b = op.a, .out = new_part(op.b), .a_transposed = true, .b_transposed = true, .math = op.math});
    if (!wants(op.a)) return;
    const TensorId earlier = take_parts(op.a);
    builder_.emit(
        Matmul{.a = dy, .b = op.b, .out = new_part(op.a), .add = earlier, .b_transposed = true, .math = op.math});
  }

  void derive(const Conv& op) {
    const TensorId dy = gradient(op.y);
    builder_.emit(Conv{op.x, new_part(op.w), dy, ConvPass::filter, op.stride, op.pad, op.math});
    if (wants(op.x)) builder_.emit(Conv{new_part(op.x), op.w, dy, ConvPass::data, op.stride, op.pad, op.math});
  }

  // It adds two parts as it reads them, which saves a pass over memory at each residual fork.
  void derive(const BatchNorm& op) {
    const std::vector<TensorId> dy = summed_down_to(2, op.y);
    builder_.emit(BatchNormBackward{.x = op.x,
                                    .y = op.y,
                                    .gain = op.gain,
                                    .bias = op.bias,
                                    .saved = op.saved,
                                    .dy = dy[0],
                                    .dy_other = dy.size() > 1 ? dy[1] : TensorId{},
                                    .dx = new_part(op.x),
                                    .d_add = new_part(op.add),
                                    .d_gain = new_part(op.gain),
                                    .d_bias = new_part(op.bias),
                                    .activation = op.activation});
  }

  void derive(const MaxPool& op) { builder_.emit(MaxPoolBackward{gradient(op.y), op.choice, new_part(op.x)}); }
  void derive(const AveragePool& op) { builder_.emit(AveragePoolBackward{gradient(op.y), new_part(op.x)}); }

  void derive(const AddPositions& op) {
    builder_.emit(AddPositionsBackward{gradient(op.out), new_part(op.x), new_part(op.first), new_part(op.table)});
  }

  void derive(const LayerNorm& op) {
    builder_.emit(LayerNormBackward{.x = op.x,
                                    .gain = op.gain,
                                    .saved = op.saved,
                                    .dy = gradient(op.y),
                                    .add = take_parts(op.x),
                                    .dx = new_part(op.x),
                                    .d_gain = new_part(op.gain),
                                    .d_bias = new_part(op.bias)});
  }

  void derive(const Gelu& op) { builder_.emit(ActivationBackward{op.x, gradient(op.y), new_part(op.x)}); }

  void derive(const SelfAttention& op) {
    builder_.emit(SelfAttentionBackward{.qkv = op.qkv,
                                        .d_out = gradient(op.out),
                                        .d_qkv = new_part(op.qkv),
                                        .math = op.math,
                                        .out = op.out,
                                        .log_sum_exp = op.log_sum_exp});
  }

  void derive(const FirstRows& op) { builder_.emit(FirstRowsBackward{gradient(op.out), new_part(op.x)}); }

  void derive(const Reparameterize& op) {
    builder_.emit(ReparameterizeBackward{.log_variance = op.log_variance,
                                         .noise = op.noise,
                                         .dz = gradient(op.z),
                                         .add_mean = take_parts(op.mean),
                                         .add_log_variance = take_parts(op.log_variance),
                                         .d_mean = new_part(op.mean),
                                         .d_log_variance = new_part(op.log_variance)});
  }

  Builder builder_;
  std::set<std::int32_t> wanted_;
  std::map<std::int32_t, std::vector<TensorId>> parts_;
};

}  // namespace

std::vector<TensorId> append_backward(const Builder& builder, const std::vector<Gradient>& known,
                                      const std::vector<TensorId>& parameters) {
  const std::vector<Op> forward = builder.graph().routines[builder.routine()].ops;
  Backward backward(builder, forward, parameters);
  for (const Gradient& gradient : known) backward.contribute(gradient.of, gradient.values);
  for (auto op = forward.rbegin(); op != forward.rend(); ++op) backward.through(*op);

  std::vector<TensorId> gradients;
  gradients.reserve(parameters.size());
  for (const TensorId parameter : parameters) gradients.push_back(backward.gradient(parameter));
  return gradients;
}

}  // namespace gpubench::graph
