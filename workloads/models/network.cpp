#include "workloads/models/network.hpp"

namespace gpubench {
namespace {

Shape after_window(const Shape& input, std::int64_t channels, int window, int stride) {
  const auto side = [&](std::int64_t size) { return (size + 2 * (window / 2) - window) / stride + 1; };
  return {input[0], channels, side(input[2]), side(input[3])};
}

}  // namespace

// Vectors stay in fp32, as they do under PyTorch's autocast.
TensorId Network::parameter(const std::string& name, const Shape& shape, double factor, double shift) {
  Seeded values = seeded_parameter(options_.seed, name, shape);
  values.scale *= factor;
  values.shift = values.shift * factor + shift;
  const Layout layout = shape.size() == 4 ? options_.layout : Layout::row_major;
  const DType stored = shape.size() == 1 ? DType::f32 : type();
  const TensorId used = initial_.filled(name, stored, shape, values, layout);
  const bool needs_master = options_.training && stored != DType::f32;
  parameters_.push_back({needs_master ? initial_.filled(name, DType::f32, shape, values, layout) : used, used});
  return used;
}

std::int64_t Network::parameter_count() const {
  std::int64_t count = 0;
  for (const Parameter& each : parameters_) count += initial_[each.master].elements();
  return count;
}

TensorId Network::conv(const std::string& name, TensorId x, const ConvShape& shape) {
  const TensorId w =
      parameter(name + ".weight", {shape.filters, shape.depthwise ? 1 : channels(x), shape.kernel, shape.kernel});
  const TensorId y = forward_.temporary(
      name, type(), after_window(forward_[x].shape, shape.filters, shape.kernel, shape.stride), options_.layout);
  forward_.emit(Conv{x, w, y, ConvPass::forward, shape.stride, shape.kernel / 2, math_of(options_.precision)});
  return y;
}

TensorId Network::batch_norm(const std::string& name, TensorId x, const Norm& norm) {
  const std::int64_t width = channels(x);
  const BatchNorm op{
      .x = x,
      .gain = parameter(name + ".weight", {width}, norm.gain_factor),
      .bias = parameter(name + ".bias", {width}, 1, norm.bias_shift),
      .running = initial_.persistent(name + ".running", DType::f32, {2, width}),
      .add = norm.add,
      .y = forward_.temporary_like(x, name),
      .saved = options_.training ? forward_.temporary(name + ".saved", DType::f32, {2, width}) : TensorId{},
      .activation = norm.activation};
  forward_.emit(op);
  running_statistics_.push_back(op.running);
  return op.y;
}

TensorId Network::max_pool(TensorId x) {
  const Shape shape = after_window(forward_[x].shape, channels(x), MaxPool::kWindow, MaxPool::kStride);
  const TensorId y = forward_.temporary("maxpool", type(), shape, options_.layout);
  forward_.emit(MaxPool{
      x, y, options_.training ? forward_.temporary("maxpool.choice", DType::i8, shape, options_.layout) : TensorId{}});
  return y;
}

TensorId Network::average_pool(TensorId x) {
  const TensorId y = forward_.temporary("avgpool", type(), {forward_[x].shape[0], channels(x)});
  forward_.emit(AveragePool{x, y});
  return y;
}

TensorId Network::linear(const std::string& name, TensorId x, std::int64_t outputs) {
  const Matmul op{.a = x,
                  .b = parameter(name + ".weight", {outputs, forward_[x].columns()}),
                  .out = forward_.temporary(name, type(), {forward_[x].rows(), outputs}),
                  .bias = parameter(name + ".bias", {outputs}),
                  .math = math_of(options_.precision)};
  forward_.emit(op);
  return op.out;
}

}  // namespace gpubench
