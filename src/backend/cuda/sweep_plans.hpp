// The plans of an op whose kernels follow a ChannelSweep: one for each launch shape.
#pragma once

#include <fmt/format.h>

#include <array>
#include <functional>
#include <string_view>

#include "backend/cuda/lowering.hpp"
#include "kernels/channel_sweep.hpp"

namespace gpubench::cuda {

// One large block on each SM leaves the fewest partial sums. More, smaller ones suit kernels with few registers.
inline constexpr std::array<kernels::SweepShape, 2> kSweepShapes = {{{512, 512}, {256, 1024}}};

inline Plans sweep_plans(const Lowering& context, std::string_view kernel, const kernels::Images& images,
                         const std::function<void(const Bindings&, const kernels::ChannelSweep&)>& launch) {
  Plans plans;
  for (const kernels::SweepShape shape : kSweepShapes) {
    const kernels::ChannelSweep sweep(images, context.device().sm_count, shape);
    plans.push_back({.name = fmt::format("{}, {} threads per SM", kernel, shape.threads_per_sm),
                     .launch = [=](const Bindings& at) { launch(at, sweep); },
                     .workspace_bytes = sweep.workspace_bytes(),
                     .state_bytes = sweep.state_bytes()});
    if (sweep.threads < kSweepShapes.back().max_threads) break;  // So small that every shape gives the same launch.
  }
  return plans;
}

}  // namespace gpubench::cuda
