// Batch norm, column sums and pooling.
#include <bit>

#include "backend/vulkan/lowering.hpp"

namespace gpubench::vulkan {
namespace {

using NormArguments = shaders::ChannelNorm::Arguments;

// `operands` gives the addresses.
Plans channel_plans(const Lowering& context, const char* name, int mode, TensorId x, std::int64_t channels,
                    Activation activation, const std::function<NormArguments(const Bindings&)>& operands) {
  constexpr std::int64_t kMostLanes = 32, kLanesForTotals = 4, kFewestTerms = 8;
  const std::int64_t count = context[x].elements(), rows = count / channels, width = width_for({channels});
  const auto across = static_cast<std::uint64_t>(channels / width);
  const std::int64_t lanes = std::min(static_cast<std::int64_t>(std::bit_ceil(across)), kMostLanes);
  const std::int64_t tiles = divide_up(channels / width, lanes);
  const std::int64_t parts =
      std::min(divide_up(2 * context.enough_groups(), tiles), divide_up(rows, kFewestTerms * kThreads / lanes));
  const auto launch = [=, type = context.type_of(x)](const Bindings& at) {
    NormArguments what = operands(at);
    what.channels = channels;
    what.partials = at.workspace;
    what.rows = rows;
    what.parts = parts;
    const auto run_stage = [&](int stage, std::int64_t stage_lanes, std::int64_t groups) {
      const bool activates =
          stage == shaders::kApply || (stage == shaders::kPartialSums && mode != shaders::kNormForward);
      what.lanes = stage_lanes;
      at.dispatch(shaders::ChannelNorm{.mode = mode,
                                       .stage = stage,
                                       .width = width,
                                       .type = type,
                                       .activation = activates ? activation : Activation::none},
                  what, groups);
    };
    run_stage(shaders::kPartialSums, lanes, tiles * parts);
    run_stage(shaders::kTotals, kLanesForTotals, divide_up(channels / width, kLanesForTotals));
    if (mode != shaders::kColumnSum) run_stage(shaders::kApply, lanes, groups_for(count, width));
  };
  return {{.name = name, .launch = launch, .workspace_bytes = parts * 2 * channels * 4}};
}

Plans pool_plans(const Lowering& context, const char* name, int mode, TensorId x, TensorId y, TensorId choice) {
  context.require_channels_last(x);
  const Shape in = context[x].shape, out = context[y].shape.size() == 4 ? context[y].shape : Shape(4, 1);
  const bool forward = mode == shaders::kMaxPool || mode == shaders::kAveragePool;
  const std::int64_t count = context[forward ? y : x].elements(), width = width_for({in[1]});
  const shaders::Pool kernel{
      .mode = mode, .width = width, .type = context.type_of(x), .pooled_type = context.type_of(y)};
  return {{name, [=](const Bindings& at) {
             at.dispatch(kernel,
                         {.x = at(x),
                          .y = at(y),
                          .choice = at(choice),
                          .count = count,
                          .channels = in[1],
                          .in_height = in[2],
                          .in_width = in[3],
                          .out_height = out[2],
                          .out_width = out[3]},
                         groups_for(count, width));
           }}};
}

}  // namespace

Plans lower(const Lowering& context, const BatchNorm& op) {
  context.require_channels_last(op.x);
  const auto operands = [op](const Bindings& at) {
    return NormArguments{.x = at(op.x),
                         .y = at(op.y),
                         .gain = at(op.gain),
                         .bias = at(op.bias),
                         .saved = at(op.saved),
                         .running = at(op.running),
                         .other = at(op.add)};
  };
  return channel_plans(context, "batch_norm_forward", shaders::kNormForward, op.x, context[op.x].shape[1],
                       op.activation, operands);
}

Plans lower(const Lowering& context, const BatchNormBackward& op) {
  context.require_channels_last(op.x);
  const auto operands = [op](const Bindings& at) {
    return NormArguments{.x = at(op.x),
                         .y = at(op.y),
                         .gain = at(op.gain),
                         .saved = at(op.saved),
                         .dy = at(op.dy),
                         .other = at(op.dy_other),
                         .dx = at(op.dx),
                         .d_add = at(op.d_add),
                         .d_gain = at(op.d_gain),
                         .d_bias = at(op.d_bias)};
  };
  return channel_plans(context, "batch_norm_backward", shaders::kNormBackward, op.x, context[op.x].shape[1],
                       op.activation, operands);
}

Plans lower(const Lowering& context, const ColumnSum& op) {
  return channel_plans(context, "column_sum", shaders::kColumnSum, op.x, context[op.x].columns(), Activation::none,
                       [op](const Bindings& at) { return NormArguments{.x = at(op.x), .d_bias = at(op.out)}; });
}

Plans lower(const Lowering& context, const MaxPool& op) {
  return pool_plans(context, "max_pool_forward", shaders::kMaxPool, op.x, op.y, op.choice);
}

Plans lower(const Lowering& context, const MaxPoolBackward& op) {
  return pool_plans(context, "max_pool_backward", shaders::kMaxPoolBackward, op.dx, op.dy, op.choice);
}

Plans lower(const Lowering& context, const AveragePool& op) {
  return pool_plans(context, "average_pool_forward", shaders::kAveragePool, op.x, op.y, {});
}

Plans lower(const Lowering& context, const AveragePoolBackward& op) {
  return pool_plans(context, "average_pool_backward", shaders::kAveragePoolBackward, op.dx, op.dy, {});
}

}  // namespace gpubench::vulkan
