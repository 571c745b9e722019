#include "backend/cuda/lower_vision.hpp"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "backend/cuda/sweep_plans.hpp"
#include "gpubench/errors.hpp"
#include "kernels/batch_norm.hpp"
#include "kernels/column_sum.hpp"
#include "kernels/depthwise.hpp"
#include "kernels/pooling.hpp"

namespace gpubench::cuda {
namespace {

using kernels::ChannelSweep;
using kernels::Depthwise;
using kernels::Images;

constexpr std::array kDepthwiseBlocksPerSm = {3, 8};
constexpr std::array kPoolBlocksPerSm = {8, 32};

// With room for the padding that kernels step over.
constexpr std::int64_t kMaxImageElements = std::int64_t{1} << 30;

Images images_of(const Tensor& tensor) {
  const Shape& shape = tensor.shape;
  if (tensor.elements() / shape[0] > kMaxImageElements) {
    throw Unsupported(fmt::format("one image of {} has {} values, and the kernels take at most {}; use a smaller image",
                                  tensor.name, tensor.elements() / shape[0], kMaxImageElements));
  }
  return {tensor.dtype,
          shape[0],
          static_cast<int>(shape[1]),
          static_cast<int>(shape[2]),
          static_cast<int>(shape[3]),
          tensor.layout == Layout::channels_last};
}

kernels::LinearRange range_of(Activation activation) {
  if (activation == Activation::none) return {};
  if (activation == Activation::relu) return {.low = 0};
  return {.low = 0, .high = 6};
}

kernels::ConvEpilogue epilogue_of(const Conv& op, const Bindings& at) {
  return {at.address(op.bias), at.address(op.add), range_of(op.activation)};
}

bool is_depthwise_3x3(const Lowering& context, const Conv& op) {
  const Tensor& x = context[op.x];
  return context[op.w].shape == Shape{x.shape[1], 1, 3, 3} && op.pad == 1 &&
         (x.dtype == DType::f32 || is_16_bit(x.dtype)) && x.elements() / x.shape[0] <= kMaxImageElements;
}

// The walkers' parts lie at the start of the workspace, and the scratch of their sum after them.
Plan depthwise_filter_plan(const Lowering& context, const Conv& op, const Depthwise& shape) {
  const int weights = shape.x.channels * Depthwise::kTaps;
  const ChannelSweep sweep(kernels::matrix_as_images(DType::f32, shape.walkers, weights), context.device().sm_count,
                           kSweepShapes.front());
  const std::int64_t parts_bytes = kernels::pieces_of(std::int64_t{shape.walkers} * weights * sizeof(float), 256) * 256;
  const auto launch = [=](const Bindings& at) {
    kernels::depthwise_filter_parts(at.queue, shape, at.address(op.x), at.address(op.y),
                                    reinterpret_cast<float*>(at.workspace));
    kernels::column_sum(at.queue, sweep, {at.workspace + parts_bytes, at.state}, at.workspace, at.address(op.w),
                        shape.x.type);
  };
  return {
      .launch = launch, .workspace_bytes = parts_bytes + sweep.workspace_bytes(), .state_bytes = sweep.state_bytes()};
}

Plan depthwise_plan(const Lowering& context, const Conv& op, const Depthwise& shape) {
  if (op.pass == ConvPass::filter) return depthwise_filter_plan(context, op, shape);
  return {.launch = [=](const Bindings& at) {
    if (op.pass == ConvPass::forward) {
      kernels::depthwise_forward(at.queue, shape, at.address(op.x), at.address(op.w), epilogue_of(op, at),
                                 at.address(op.y));
    } else {
      kernels::depthwise_data(at.queue, shape, at.address(op.y), at.address(op.w), at.address(op.x));
    }
  }};
}

using PoolLaunch = std::function<void(const Bindings&, const Images&, int blocks_per_sm)>;

Plans pool_plans(std::string_view kernel, const Tensor& large_side, const PoolLaunch& launch) {
  const Images images = images_of(large_side);
  Plans plans;
  for (const int blocks : kPoolBlocksPerSm) {
    plans.push_back(
        {fmt::format("{}, {} blocks per SM", kernel, blocks), [=](const Bindings& at) { launch(at, images, blocks); }});
  }
  return plans;
}

}  // namespace

Plans depthwise_plans(Lowering& context, const Conv& op) {
  if (!is_depthwise_3x3(context, op)) return {};
  const Images x = images_of(context[op.x]);
  if (!Depthwise::covers(x, op.stride)) return {};
  Plans plans;
  for (const int blocks : kDepthwiseBlocksPerSm) {
    plans.push_back(depthwise_plan(context, op, Depthwise(x, op.stride, context.device().sm_count, blocks)));
    plans.back().name = fmt::format("depthwise 3x3, {} blocks per SM", blocks);
  }
  return plans;
}

Plans with_epilogue_pass(const Lowering& context, const Conv& op, Plans plans) {
  const ChannelSweep sweep(images_of(context[op.y]), context.device().sm_count, kSweepShapes.back());
  for (Plan& plan : plans) {
    plan.name += ", then the epilogue";
    plan.launch = [op, sweep, convolve = std::move(plan.launch)](const Bindings& at) {
      convolve(at);
      kernels::conv_epilogue(at.queue, sweep, epilogue_of(op, at), at.address(op.y));
    };
  }
  return plans;
}

Plans lower(Lowering& context, const BatchNorm& op) {
  Plans plans =
      sweep_plans(context, "batch norm", images_of(context[op.x]), [op](const Bindings& at, const ChannelSweep& sweep) {
        kernels::batch_norm(at.queue, sweep, {at.workspace, at.state},
                            {.x = at.address(op.x),
                             .add = at.address(op.add),
                             .y = at.address(op.y),
                             .gain = at.as<float>(op.gain),
                             .bias = at.as<float>(op.bias),
                             .running = at.as<float>(op.running),
                             .saved = at.as<float>(op.saved),
                             .range = range_of(op.activation),
                             .epsilon = BatchNorm::kEpsilon,
                             .momentum = BatchNorm::kMomentum});
      });
  plans.resize(1);  // Trying several would move the running statistics more than once.
  return plans;
}

Plans lower(Lowering& context, const BatchNormBackward& op) {
  return sweep_plans(context, "batch norm backward", images_of(context[op.x]),
                     [op](const Bindings& at, const ChannelSweep& sweep) {
                       kernels::batch_norm_backward(at.queue, sweep, {at.workspace, at.state},
                                                    {.x = at.address(op.x),
                                                     .y = at.address(op.y),
                                                     .dy = at.address(op.dy),
                                                     .dy_other = at.address(op.dy_other),
                                                     .dx = at.address(op.dx),
                                                     .d_add = at.address(op.d_add),
                                                     .gain = at.as<float>(op.gain),
                                                     .bias = at.as<float>(op.bias),
                                                     .saved = at.as<float>(op.saved),
                                                     .d_gain = at.as<float>(op.d_gain),
                                                     .d_bias = at.as<float>(op.d_bias),
                                                     .range = range_of(op.activation)});
                     });
}

static_assert(MaxPool::kWindow == 3 && MaxPool::kStride == 2 && MaxPool::kPad == 1, "the kernels' only window");

Plans lower(Lowering& context, const MaxPool& op) {
  return pool_plans("max pool", context[op.x], [op](const Bindings& at, const Images& images, int blocks) {
    kernels::max_pool(at.queue, images, blocks, at.address(op.x), at.address(op.y), at.as<std::int8_t>(op.choice));
  });
}

Plans lower(Lowering& context, const MaxPoolBackward& op) {
  return pool_plans("max pool backward", context[op.dx], [op](const Bindings& at, const Images& images, int blocks) {
    kernels::max_pool_backward(at.queue, images, blocks, at.address(op.dy), at.as<std::int8_t>(op.choice),
                               at.address(op.dx));
  });
}

Plans lower(Lowering& context, const AveragePool& op) {
  return pool_plans("average pool", context[op.x], [op](const Bindings& at, const Images& images, int blocks) {
    kernels::average_pool(at.queue, images, blocks, at.address(op.x), at.address(op.y));
  });
}

Plans lower(Lowering& context, const AveragePoolBackward& op) {
  return pool_plans("average pool backward", context[op.dx],
                    [op](const Bindings& at, const Images& images, int blocks) {
                      kernels::average_pool_backward(at.queue, images, blocks, at.address(op.dy), at.address(op.dx));
                    });
}

}  // namespace gpubench::cuda
