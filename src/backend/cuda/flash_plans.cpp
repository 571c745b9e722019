#include "backend/cuda/flash_plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/describe.hpp"
#include "kernels/attention.hpp"
#include "kernels/images.hpp"

namespace gpubench::cuda {
namespace {

using kernels::pieces_of;

// The grid's y and z, and the kernel's division of rows by the group.
bool fits_grid(const kernels::FlashArgs& sizes) {
  const std::int64_t group = sizes.heads / sizes.kv_heads, rows = sizes.queries * group;
  return sizes.sequences <= 65535 && rows <= 1 << 21 && group <= 512;
}

}  // namespace

Plans flash_plans(const DeviceInfo& device, const kernels::FlashArgs& sizes, std::int64_t most_keys,
                  const std::function<void(const Bindings&, kernels::FlashArgs&)>& bind) {
  const auto tiles = kernels::flash_tiles(sizes.type, sizes.head_dim, device.compute_capability);
  if (tiles.empty() || !fits_grid(sizes)) return {};
  const std::int64_t rows = std::int64_t{sizes.queries} * sizes.heads / sizes.kv_heads;
  const std::int64_t most_splits =
      std::min<std::int64_t>(pieces_of(most_keys, kernels::kMinKeysPerSplit), kernels::kMostFlashSplits);
  Plans plans;
  for (const kernels::FlashTile tile : tiles) {
    if (rows <= tiles.back().rows && tile.rows > tiles.back().rows) continue;  // The smallest tile holds them all.
    const std::int64_t blocks = pieces_of(rows, tile.rows) * sizes.sequences * sizes.kv_heads;
    int last_splits = 0;
    // Too few tiles leave SMs idle. How many blocks keep one busy depends on the card, so the race decides.
    for (const int blocks_per_sm : {0, 1, 2, 4}) {
      const int splits =
          static_cast<int>(std::clamp<std::int64_t>(blocks_per_sm * device.sm_count / blocks, 1, most_splits));
      if (splits == std::exchange(last_splits, splits)) continue;
      const std::string split = splits > 1 ? fmt::format(", keys split for {} blocks per SM", blocks_per_sm) : "";
      const auto launch = [=](const Bindings& at) {
        kernels::FlashArgs args = sizes;
        bind(at, args);
        kernels::flash_attention(at.queue, args, tile, splits, at.workspace);
      };
      plans.push_back({.name = fmt::format("flash attention, {}x{} tiles{}", tile.rows, tile.keys, split),
                       .launch = launch,
                       .workspace_bytes = kernels::flash_workspace_bytes(sizes, splits)});
    }
  }
  return plans;
}

Plans flash_plans(const Lowering& context, const SelfAttentionBackward& op) {
  const graph::SelfAttentionSize size = graph::size_of(context.graph(), op);
  const kernels::FlashBackwardArgs sizes{.type = context[op.qkv].dtype,
                                         .sequences = static_cast<int>(size.sequences),
                                         .tokens = static_cast<int>(size.tokens),
                                         .heads = static_cast<int>(size.heads),
                                         .head_dim = static_cast<int>(size.head_dim)};
  Plans plans;
  for (const int rows : kernels::flash_backward_rows(sizes.type, size.head_dim, context.device().compute_capability)) {
    const auto launch = [=](const Bindings& at) {
      kernels::FlashBackwardArgs args = sizes;
      args.qkv = at.address(op.qkv);
      args.out = at.address(op.out);
      args.d_out = at.address(op.d_out);
      args.log_sum_exp = at.as<float>(op.log_sum_exp);
      args.d_qkv = at.address(op.d_qkv);
      kernels::flash_attention_backward(at.queue, args, rows, at.workspace);
    };
    plans.push_back({.name = fmt::format("flash attention backward, {} rows per block", rows),
                     .launch = launch,
                     .workspace_bytes = kernels::flash_backward_workspace_bytes(sizes)});
  }
  return plans;
}

}  // namespace gpubench::cuda
