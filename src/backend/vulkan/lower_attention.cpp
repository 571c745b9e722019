#include <fmt/format.h>

#include <bit>

#include "backend/vulkan/lowering.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::vulkan {
namespace {

Plan attention_plan(const Lowering& context, const Attention& op, std::int64_t threads, std::int64_t rows) {
  constexpr std::int64_t kMostSplits = 64;
  const graph::AttentionSize size = graph::size_of(context.graph, op);
  const std::int64_t tiles =
      size.sequences * size.kv_heads * divide_up(size.queries * size.heads / size.kv_heads, rows);
  const std::int64_t most_keys = op.positions ? std::min(op.max_position + size.queries, size.capacity) : size.capacity;
  const std::int64_t splits =
      std::min({divide_up(context.enough_groups(), tiles), divide_up(most_keys, 2 * threads), kMostSplits});
  const std::int64_t all_queries = size.sequences * size.queries * size.heads;
  const DType cache_type = context.type_of(op.k_cache);
  shaders::FlashAttention kernel{threads, size.head_dim, rows, context.type_of(op.q), cache_type};
  const auto launch = [=, scale = static_cast<float>(graph::score_scale(context.graph, op))](const Bindings& at) {
    const shaders::FlashAttention::Arguments what{.q = at(op.q),
                                                  .k_cache = at(op.k_cache),
                                                  .v_cache = at(op.v_cache),
                                                  .positions = at(op.positions),
                                                  .sinks = at(op.sinks),
                                                  .to = at(op.out),
                                                  .partials = at.workspace,
                                                  .queries = size.queries,
                                                  .heads = size.heads,
                                                  .kv_heads = size.kv_heads,
                                                  .capacity = size.capacity,
                                                  .cache_row_bytes = row_bytes(cache_type, size.head_dim),
                                                  .window = op.window,
                                                  .splits = splits,
                                                  .scale = scale};
    at.dispatch(kernel, what, tiles * splits);
    if (splits == 1) return;
    at.dispatch(shaders::FlashAttention{.threads = round_up(divide_up(size.head_dim, 4), 32),
                                        .head_dim = size.head_dim,
                                        .type = kernel.type,
                                        .combines = true},
                what, all_queries);
  };
  return {.name = fmt::format("flash_attention, {} queries by {} keys", rows, threads),
          .launch = launch,
          .workspace_bytes = splits > 1 ? all_queries * splits * (round_up(size.head_dim, 8) + 4) * 4 : 0};
}

}  // namespace

// There are always two, since only a race times the op with as many keys as it will come to have.
Plans lower(const Lowering& context, const Attention& op) {
  constexpr std::int64_t kMostHeadDim = 512;
  const graph::AttentionSize size = graph::size_of(context.graph, op);
  if (size.head_dim > kMostHeadDim) throw Unsupported(fmt::format("Vulkan takes heads of up to {}", kMostHeadDim));
  const std::int64_t threads = size.head_dim > 256 ? 128 : 64;
  const auto sharing =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(size.queries * size.heads / size.kv_heads));
  const std::int64_t rows = std::min<std::int64_t>(sharing, 8);  // Twice as many take all of a card's registers.
  return {attention_plan(context, op, threads, rows), attention_plan(context, op, 2 * threads, rows)};
}

}  // namespace gpubench::vulkan
