// Convolutions: as implicit products (shaders/product_operands.glsl), or directly if they have groups.
#include "backend/vulkan/tiling.hpp"

namespace gpubench::vulkan {
namespace {

class DenseConv {
 public:
  DenseConv(const Lowering& context, const Conv& op)
      : op_(op), size_(graph::size_of(context.graph, op)), type_(context.type_of(op.x)) {}

  bool is_pointwise() const { return size_.kernel_height * size_.kernel_width == 1 && op_.stride == 1 && op_.pad == 0; }

  // Of the product. With a stride, the data pass is several, of which the first is the largest.
  graph::MatmulSize product_size(int row_phase = 0, int column_phase = 0) const {
    const std::int64_t window = size_.kernel_height * size_.kernel_width * size_.channels;
    const std::int64_t pixels = size_.batch * size_.out_height * size_.out_width;
    if (op_.pass == ConvPass::forward) return {pixels, size_.filters, window};
    if (op_.pass == ConvPass::filter) return {size_.filters, window, pixels};
    return {size_.batch * every_stride(size_.height, row_phase) * every_stride(size_.width, column_phase),
            size_.channels,
            every_stride(size_.kernel_height, (row_phase + op_.pad) % op_.stride) *
                every_stride(size_.kernel_width, (column_phase + op_.pad) % op_.stride) * size_.filters};
  }

  void forward(const Bindings& at, const Tiling& tiling) const {
    shaders::Product::Arguments what = arguments(at(op_.x), at(op_.w), at(op_.y), product_size());
    what.bias = at(op_.bias);
    what.add = at(op_.add);
    what.activation = op_.activation;
    tiling.dispatch(at, kernel(tiling, shaders::kConvForward, size_.channels, product_size().k), what);
  }

  void data(const Bindings& at, const Tiling& tiling) const {
    for (int phase = 0; phase < op_.stride * op_.stride; ++phase) {
      const int row = phase / op_.stride, column = phase % op_.stride;
      shaders::Product::Arguments what = arguments(at(op_.y), at(op_.w), at(op_.x), product_size(row, column));
      if (what.m.value == 0) continue;
      what.in_height = size_.out_height;
      what.in_width = size_.out_width;
      what.in_channels = size_.filters;
      what.grid_height = every_stride(size_.height, row);
      what.grid_width = every_stride(size_.width, column);
      what.phase = phase;
      tiling.dispatch(at, kernel(tiling, shaders::kConvData, size_.filters, size_.channels), what, 1, phase > 0);
    }
  }

  // There are few tiles and the sums are long, so they are split, into f32 parts in the workspace.
  void filter(const Bindings& at, const Tiling& tiling, std::int64_t k_per_split) const {
    const graph::MatmulSize size = product_size();
    const std::int64_t parts = divide_up(size.k, k_per_split);
    shaders::Product product = kernel(tiling, shaders::kConvFilter, size_.filters, size_.channels);
    product.out_type = DType::f32;
    shaders::Product::Arguments what = arguments(at(op_.y), at(op_.x), at.workspace, size);
    what.k_per_split = k_per_split;
    tiling.dispatch(at, product, what, parts);
    sum_parts(at, {at.workspace, at(op_.w), type_, 1, size.m * size.n, parts});
  }

 private:
  std::int64_t every_stride(std::int64_t length, int first) const { return divide_up(length - first, op_.stride); }

  // The runs are how many elements of a and of b lie side by side.
  shaders::Product kernel(const Tiling& tiling, int mode, std::int64_t a_run, std::int64_t b_run) const {
    const bool a_transposed = mode == shaders::kConvFilter, b_transposed = mode != shaders::kConvForward;
    return {.mode = is_pointwise() ? shaders::kDense : mode,
            .a_type = type_,
            .b_type = type_,
            .out_type = type_,
            .bias_type = type_,
            .a_transposed = a_transposed,
            .b_transposed = b_transposed,
            .a_aligned = is_aligned(tiling.unit, a_transposed, a_run),
            .b_aligned = is_aligned(tiling.unit, b_transposed, b_run),
            .kernel_height = size_.kernel_height,
            .kernel_width = size_.kernel_width,
            .stride = op_.stride,
            .pad = op_.pad};
  }

  shaders::Product::Arguments arguments(Address a, Address b, Address to, const graph::MatmulSize& size) const {
    return {.a = a,
            .b = b,
            .to = to,
            .m = size.m,
            .n = size.n,
            .k = size.k,
            .k_per_split = size.k,
            .out_pitch = size.n,
            .in_height = size_.height,
            .in_width = size_.width,
            .in_channels = size_.channels,
            .grid_height = size_.out_height,
            .grid_width = size_.out_width,
            .out_height = size_.height,
            .out_width = size_.width};
  }

  Conv op_;
  graph::ConvSize size_;
  DType type_;
};

Plans dense_conv_plans(const Lowering& context, const Conv& op) {
  const DenseConv conv(context, op);
  const graph::MatmulSize size = conv.product_size();
  const bool wide_reads = context.type_of(op.x) == DType::f32 && (op.pass != ConvPass::forward || !conv.is_pointwise());
  Plans plans;
  for (const Tiling& tiling : tilings(context, context.type_of(op.x), op.math, size.m, size.n, wide_reads)) {
    constexpr std::int64_t kShortestPart = 256;
    const std::int64_t k_per_split =
        round_up(divide_up(size.k, divide_up(context.enough_groups(), tiling.tiles(size.m, size.n))), kShortestPart);
    const auto launch = [=](const Bindings& at) {
      if (op.pass == ConvPass::forward) conv.forward(at, tiling);
      if (op.pass == ConvPass::data) conv.data(at, tiling);
      if (op.pass == ConvPass::filter) conv.filter(at, tiling, k_per_split);
    };
    const std::int64_t parts = op.pass == ConvPass::filter ? divide_up(size.k, k_per_split) : 0;
    plans.push_back({.name = tiling.name(),
                     .launch = launch,
                     .workspace_bytes = parts * size.m * size.n * 4,
                     .warning = arithmetic_warning(context, tiling.unit, context.type_of(op.x))});
  }
  return plans;
}

Plan grouped_conv_plan(const Lowering& context, const Conv& op) {
  constexpr std::int64_t kPixels = 4, kMostParts = 1024;
  const graph::ConvSize size = graph::size_of(context.graph, op);
  const DType type = context.type_of(op.x);
  const bool depthwise = size.groups == size.channels && size.groups == size.filters;
  const std::int64_t width = depthwise ? width_for({size.channels}) : 1, weights = context[op.w].elements();
  const std::int64_t part_threads = weights / size.kernel_width / width;
  const std::int64_t parts = op.pass != ConvPass::filter
                                 ? 0
                                 : std::min({divide_up(context.enough_groups() * kThreads, part_threads),
                                             size.batch * size.out_height, kMostParts});
  const Shape& images = context[op.pass == ConvPass::forward ? op.y : op.x].shape;
  const std::int64_t threads =
      parts > 0 ? parts * part_threads : images[0] * images[1] / width * images[2] * divide_up(images[3], kPixels);
  const shaders::GroupedConv kernel{.mode = op.pass,
                                    .width = width,
                                    .type = type,
                                    .activation = op.activation,
                                    .pixels_per_thread = kPixels,
                                    .kernel_height = size.kernel_height,
                                    .kernel_width = size.kernel_width,
                                    .stride = op.stride,
                                    .pad = op.pad,
                                    .group_channels = size.channels / size.groups,
                                    .group_filters = size.filters / size.groups};
  const auto launch = [=](const Bindings& at) {
    at.dispatch(kernel,
                {.x = at(op.x),
                 .w = parts > 0 ? at.workspace : at(op.w),
                 .y = at(op.y),
                 .bias = at(op.bias),
                 .add = at(op.add),
                 .batch = size.batch,
                 .channels = size.channels,
                 .filters = size.filters,
                 .in_height = size.height,
                 .in_width = size.width,
                 .out_height = size.out_height,
                 .out_width = size.out_width,
                 .parts = parts},
                divide_up(threads, kThreads));
    if (parts > 0) sum_parts(at, {at.workspace, at(op.w), type, 1, weights, parts});
  };
  return {.name = depthwise ? "depthwise_conv" : "grouped_conv",
          .launch = launch,
          .workspace_bytes = parts * weights * 4,
          .warning = depthwise ? "" : "with Vulkan, a grouped convolution is not tiled, which understates the card"};
}

}  // namespace

Plans lower(const Lowering& context, const Conv& op) {
  context.require_channels_last(op.x);
  if (op.math != Math::full) throw Unsupported("Vulkan has no tf32; dtype=fp32 works");
  if (graph::size_of(context.graph, op).groups == 1) return dense_conv_plans(context, op);
  return {grouped_conv_plan(context, op)};
}

}  // namespace gpubench::vulkan
