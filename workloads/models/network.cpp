#include "workloads/models/network.hpp"

#include "graph/describe.hpp"

namespace gpubench::workloads {
namespace {

Shape after_window(const Shape& input, std::int64_t channels, int window, int stride) {
  const auto side = [&](std::int64_t size) { return (size + 2 * (window / 2) - window) / stride + 1; };
  return {input[0], channels, side(input[2]), side(input[3])};
}

}  // namespace

Seeded Network::parameter_values(const std::string& name, const Shape& shape, double factor, double shift) {
  parameter_count_ += Tensor{.shape = shape}.elements();
  Seeded values = graph::seeded_parameter(options_.seed, name, shape);
  values.scale *= factor;
  values.shift = values.shift * factor + shift;
  return values;
}

// Vectors stay in fp32, as they do under PyTorch's autocast.
TensorId Network::parameter(const std::string& name, const Shape& shape, double factor, double shift) {
  const Seeded values = parameter_values(name, shape, factor, shift);
  const Layout layout = shape.size() == 4 ? options_.layout : Layout::row_major;
  const DType stored = shape.size() == 1 ? DType::f32 : type();
  const TensorId used = initial_.filled(name, stored, shape, values, layout);
  const bool needs_master = options_.training && stored != DType::f32;
  parameters_.push_back({needs_master ? initial_.filled(name, DType::f32, shape, values, layout) : used, used});
  return used;
}

std::function<void(Program&, const Heartbeat&)> Network::loader(const StatisticsOf& statistics_of) const {
  return [norms = norms_, statistics_of](Program& program, const Heartbeat& heartbeat) {
    for (const NormLayer& norm : norms) norm.load(program, statistics_of(norm.name, norm.channels), heartbeat);
  };
}

// Every value that belongs to an example comes from here, so that a batch can be any stretch of a larger one.
TensorId Network::input(const std::string& name, DType dtype, Shape example, const Seeded& values) {
  const Seeded own = values.skipping(options_.first_example * Tensor{.shape = example}.elements());
  const Layout layout = example.size() == 3 ? options_.layout : Layout::row_major;
  example.insert(example.begin(), options_.batch);
  inputs_.push_back({setup_.filled(name, dtype, std::move(example), own, layout), own});
  return inputs_.back().tensor;
}

TensorId Network::images(std::int64_t side) {
  return input("input", type(), {3, side, side}, graph::seeded_unit_variance(options_.seed, "input"));
}

TensorId Network::binary_pixels(std::int64_t count) {
  return input("input", type(), {count}, {.key = stream_key(options_.seed, "input"), .binary = true});
}

TensorId Network::conv_norm(const std::string& conv_name, const std::string& norm_name, TensorId x,
                            const ConvShape& shape, const Norm& norm) {
  const Shape filters = {shape.filters, shape.depthwise ? 1 : channels(x), shape.kernel, shape.kernel};
  const Shape images = after_window(forward_[x].shape, shape.filters, shape.kernel, shape.stride);
  Conv op{.x = x,
          .y = forward_.temporary(conv_name, type(), images, options_.layout),
          .stride = shape.stride,
          .pad = shape.kernel / 2,
          .math = math_of(options_.precision)};
  if (options_.training) {
    op.w = parameter(conv_name + ".weight", filters);
    forward_.emit(op);
    return batch_norm(norm_name, op.y, norm);
  }

  op.w = initial_.persistent(conv_name + ".weight", type(), filters, options_.layout);
  op.bias = initial_.persistent(conv_name + ".bias", type(), {shape.filters});
  op.add = norm.add;
  op.activation = norm.activation;
  forward_.emit(op);
  const ConvNormWeights weights{parameter_values(conv_name + ".weight", filters),
                                parameter_values(norm_name + ".weight", {shape.filters}, norm.gain_factor),
                                parameter_values(norm_name + ".bias", {shape.filters}, 1, norm.bias_shift)};
  const auto load = [op, weights, stored = initial_[op.w]](Program& program, const RunningStatistics& running,
                                                           const Heartbeat& heartbeat) {
    write_folded(program, op, stored, weights, running, heartbeat);
  };
  norms_.push_back({norm_name, shape.filters, load});
  return op.y;
}

TensorId Network::batch_norm(const std::string& name, TensorId x, const Norm& norm) {
  const std::int64_t width = channels(x);
  const BatchNorm op{.x = x,
                     .gain = parameter(name + ".weight", {width}, norm.gain_factor),
                     .bias = parameter(name + ".bias", {width}, 1, norm.bias_shift),
                     .running = initial_.persistent(name + ".running", DType::f32, {2, width}),
                     .add = norm.add,
                     .y = forward_.temporary_like(x, name),
                     .saved = forward_.temporary(name + ".saved", DType::f32, {2, width}),
                     .activation = norm.activation};
  forward_.emit(op);
  const auto load = [tensor = op.running](Program& program, const RunningStatistics& running, const Heartbeat&) {
    const auto means = std::as_bytes(std::span(running.means));
    program.write(tensor, 0, means);
    program.write(tensor, std::ssize(means), std::as_bytes(std::span(running.variances)));
  };
  norms_.push_back({name, width, load});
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

// The parameters' names are `prefix` and "weight" or "bias".
TensorId Network::affine(const std::string& prefix, TensorId x, std::int64_t outputs, const Dense& dense) {
  const Matmul op{.a = x,
                  .b = parameter(prefix + "weight", {outputs, forward_[x].columns()}),
                  .out = forward_.temporary(prefix.substr(0, prefix.size() - 1), type(), {forward_[x].rows(), outputs}),
                  .bias = parameter(prefix + "bias", {outputs}),
                  .add = dense.add,
                  .math = math_of(options_.precision),
                  .activation = dense.activation};
  forward_.emit(op);
  return op.out;
}

TensorId Network::linear(const std::string& name, TensorId x, std::int64_t outputs, const Dense& dense) {
  if (!options_.training || dense.activation != Activation::gelu) return affine(name + ".", x, outputs, dense);
  // Unlike relu's, gelu's slope cannot be read from its output.
  const TensorId sums = affine(name + ".", x, outputs, {.add = dense.add});
  const TensorId y = forward_.temporary_like(sums, name + ".gelu");
  forward_.emit(Gelu{sums, y});
  return y;
}

// A linear layer over these rows has the seeded weights of the convolution that PyTorch uses, flattened.
TensorId Network::patches(TensorId images, int side) {
  const std::int64_t width = channels(images) * side * side;
  const TensorId rows = forward_.temporary("patches", type(), {forward_[images].elements() / width, width});
  forward_.emit(Unfold{.x = images, .out = rows, .height = side, .width = side, .stride = side});
  return rows;
}

TensorId Network::add_positions(const std::string& token_name, const std::string& table_name, TensorId x) {
  const std::int64_t tokens = forward_[x].rows() / options_.batch + 1, width = forward_[x].columns();
  const AddPositions op{.x = x,
                        .first = parameter(token_name, {1, 1, width}),
                        .table = parameter(table_name, {1, tokens, width}),
                        .out = forward_.temporary("tokens", type(), {options_.batch * tokens, width})};
  forward_.emit(op);
  return op.out;
}

TensorId Network::layer_norm(const std::string& name, TensorId x, float epsilon) {
  const std::int64_t rows = forward_[x].rows(), width = forward_[x].columns();
  const LayerNorm op{
      .x = x,
      .gain = parameter(name + ".weight", {width}),
      .bias = parameter(name + ".bias", {width}),
      .y = forward_.temporary_like(x, name),
      .saved = options_.training ? forward_.temporary(name + ".saved", DType::f32, {rows, 2}) : TensorId{},
      .epsilon = epsilon};
  forward_.emit(op);
  return op.y;
}

TensorId Network::self_attention(const std::string& name, TensorId x, std::int64_t heads) {
  SelfAttention op{.qkv = affine(name + ".in_proj_", x, 3 * forward_[x].columns(), {}),
                   .out = forward_.temporary_like(x, name),
                   .sequences = options_.batch,
                   .heads = heads,
                   .math = math_of(options_.precision)};
  if (options_.training) {
    const graph::SelfAttentionSize size = graph::size_of(forward_.graph(), op);
    op.log_sum_exp = forward_.temporary(name + ".log_sum_exp", DType::f32, {size.sequences, heads, size.tokens});
  }
  forward_.emit(op);
  return op.out;
}

TensorId Network::first_tokens(TensorId x) {
  const TensorId first = forward_.temporary("first_tokens", type(), {options_.batch, forward_[x].columns()});
  forward_.emit(FirstRows{x, first});
  return first;
}

TensorId Network::sample(const Gaussian& latent) {
  const TensorId noise =
      input("noise", type(), {forward_[latent.mean].columns()}, graph::seeded_unit_variance(options_.seed, "noise"));
  const TensorId z = forward_.temporary_like(latent.mean, "z");
  forward_.emit(Reparameterize{latent.mean, latent.log_variance, noise, z});
  return z;
}

Network::Outputs Network::with_loss(TensorId logits, const std::vector<TensorId>& operands) {
  Outputs out{.logits = logits,
              .loss = forward_.persistent("loss", DType::f32, {1}),
              .loss_scale = forward_.persistent("loss_scale", DType::f32, {1})};
  for (const TensorId id : operands) {
    out.gradients.push_back({id, forward_.temporary_like(id, forward_[id].name + ".grad")});
  }
  return out;
}

Network::Outputs Network::with_cross_entropy(TensorId logits) {
  if (!options_.training) return {logits};
  const TensorId labels =
      input("labels", DType::i32, {}, graph::seeded_integers(options_.seed, "labels", forward_[logits].columns()));
  Outputs out = with_loss(logits, {logits});
  forward_.emit(CrossEntropy{logits, labels, out.loss_scale, out.loss, out.gradients[0].values});
  return out;
}

Network::Outputs Network::with_elbo_loss(TensorId logits, TensorId targets, const Gaussian& latent) {
  if (!options_.training) return {logits};
  Outputs out = with_loss(logits, {logits, latent.mean, latent.log_variance});
  forward_.emit(ElboLoss{.logits = logits,
                         .targets = targets,
                         .mean = latent.mean,
                         .log_variance = latent.log_variance,
                         .loss_scale = out.loss_scale,
                         .loss = out.loss,
                         .d_logits = out.gradients[0].values,
                         .d_mean = out.gradients[1].values,
                         .d_log_variance = out.gradients[2].values});
  return out;
}

}  // namespace gpubench::workloads
