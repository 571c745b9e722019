// Attention: fused on tensor cores, by our kernel for one query at a time, or as library products around our softmax.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "backend/cuda/flash_plans.hpp"
#include "backend/cuda/gemm.hpp"
#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"
#include "graph/describe.hpp"
#include "kernels/attention.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::int64_t kAlignment = 256;
constexpr std::int64_t kMostKeySplits = 64;
// Beyond this many scores the kernel for one query cannot win against matrix products, and timing it would take long.
constexpr double kMostScoresWorthTiming = 1 << 22;

struct Problem : graph::AttentionSize {
  Attention op;
  DType type, cache_type;
  float scale;

  int window() const {
    return op.window != 0 ? static_cast<int>(std::min<std::int64_t>(op.window, kernels::kNoWindow))
                          : kernels::kNoWindow;
  }
  bool is_ring() const { return op.window != 0 && op.max_position + queries > capacity; }
  std::int64_t most_visible() const { return std::min<std::int64_t>(keys_before(queries), window()); }
  std::int64_t group() const { return heads / kv_heads; }
  // The rows of the caches that the queries before `end` may need.
  std::int64_t keys_before(std::int64_t end) const {
    return op.positions ? std::min(op.max_position + end, capacity) : capacity;
  }

  kernels::AttentionArgs sizes() const {
    return {.sequences = static_cast<int>(sequences),
            .queries = static_cast<int>(queries),
            .heads = static_cast<int>(heads),
            .kv_heads = static_cast<int>(kv_heads),
            .head_dim = static_cast<int>(head_dim),
            .capacity = static_cast<int>(capacity),
            .window = window(),
            .scale = scale};
  }

  kernels::AttentionArgs args(const Bindings& bound) const {
    kernels::AttentionArgs result = sizes();
    result.q = {bound.address(op.q), type};
    result.k_cache = {bound.address(op.k_cache), cache_type};
    result.v_cache = {bound.address(op.v_cache), cache_type};
    result.out = {bound.address(op.out), type};
    result.positions = bound.as<std::int32_t>(op.positions);
    result.sinks = bound.as<float>(op.sinks);
    return result;
  }
};

// ---- Fused ----

Plans fused_plans(const Problem& problem, const DeviceInfo& device) {
  const kernels::FlashArgs sizes{
      .type = problem.type,
      .sequences = static_cast<int>(problem.sequences),
      .queries = static_cast<int>(problem.queries),
      .keys = static_cast<int>(problem.is_ring() ? problem.op.max_position + problem.queries : problem.capacity),
      .heads = static_cast<int>(problem.heads),
      .kv_heads = static_cast<int>(problem.kv_heads),
      .head_dim = static_cast<int>(problem.head_dim),
      .query_stride = static_cast<int>(problem.heads * problem.head_dim),
      .key_stride = static_cast<int>(problem.head_dim),
      .kv_head_stride = problem.capacity * problem.head_dim,
      .kv_sequence_stride = problem.kv_heads * problem.capacity * problem.head_dim,
      .scale = problem.scale,
      .window = problem.window(),
      .ring = static_cast<int>(problem.capacity)};
  return flash_plans(device, sizes, problem.most_visible(),
                     [op = problem.op](const Bindings& bound, kernels::FlashArgs& args) {
                       args.q = bound.address(op.q);
                       args.k = bound.address(op.k_cache);
                       args.v = bound.address(op.v_cache);
                       args.sinks = bound.as<float>(op.sinks);
                       args.out = bound.address(op.out);
                       args.positions = bound.as<std::int32_t>(op.positions);
                     });
}

// ---- One query at a time ----

Plan own_plan(const Problem& problem, int heads_per_block, std::int64_t splits) {
  const std::int64_t bundles = splits > 1 ? kernels::attention_bundles(problem.sizes(), heads_per_block) : 0;
  const auto launch = [=](const Bindings& bound) {
    kernels::attention(bound.queue, problem.args(bound),
                       {heads_per_block, static_cast<int>(splits), reinterpret_cast<float*>(bound.workspace),
                        reinterpret_cast<unsigned*>(bound.state)});
  };
  return {.name = fmt::format("attention, {} heads per block, {} splits", heads_per_block, splits),
          .launch = launch,
          .workspace_bytes = bundles * splits * heads_per_block * (problem.head_dim + 2) * size_of(DType::f32),
          .state_bytes = bundles * size_of(DType::i32)};
}

// As many as give the card that many blocks, and no more.
std::int64_t splits_for(const Problem& problem, int heads_per_block, int blocks) {
  const std::int64_t room = blocks / kernels::attention_bundles(problem.sizes(), heads_per_block);
  const std::int64_t useful = divide_up(problem.most_visible(), kernels::kMinKeysPerSplit);
  return std::clamp<std::int64_t>(std::min(room, useful), 1, kMostKeySplits);
}

// Heads that share their reads move fewer bytes; heads apart give a short context more blocks. An SM holds two blocks.
// One leaves fewer parts to merge, and several waves even out a number of bundles that does not suit the card.
Plans own_plans(const Problem& problem, int sm_count) {
  Plans plans;
  for (const int heads_per_block : {kernels::kHeadsSharingReads, 1}) {
    if (heads_per_block > 1 && problem.group() == 1) continue;
    for (const int blocks_per_sm : {2, 1, 8}) {
      Plan plan = own_plan(problem, heads_per_block, splits_for(problem, heads_per_block, blocks_per_sm * sm_count));
      if (std::ranges::find(plans, plan.name, &Plan::name) == plans.end()) plans.push_back(std::move(plan));
    }
  }
  return plans;
}

// ---- Library products ----

// A tile is a chunk of queries, of a slab of the sequences' KV heads. Its outputs overwrite its grouped queries.
struct Tiling {
  std::int64_t chunk, slab;
  std::int64_t scores_at, probabilities_at, library_at;  // In the workspace, after the grouped queries.
};

// Bytes for the scores and probabilities that exist at one time. Smaller cards have less memory to spare.
std::int64_t score_budget(const DeviceInfo& device) {
  return std::min(32 * device.cache_bytes, std::int64_t{128} << 20);
}

Tiling tiling_for(const Problem& problem, std::int64_t budget, std::int64_t most_queries) {
  const std::int64_t value_bytes = size_of(problem.type), problems = problem.sequences * problem.kv_heads;
  const std::int64_t per_query = problem.group() * round_up(problem.keys_before(problem.queries), 8);
  const std::int64_t fit = std::max<std::int64_t>(budget / (per_query * (size_of(DType::f32) + value_bytes)), 1);
  Tiling tiling{.chunk = std::min({problem.queries, most_queries, fit})};
  tiling.slab = std::min(problems, fit / tiling.chunk);
  while (problems % tiling.slab != 0) --tiling.slab;  // Equal slabs share their algorithms.

  const std::int64_t scores = tiling.slab * tiling.chunk * per_query;
  tiling.scores_at =
      round_up(problems * problem.queries * problem.group() * problem.head_dim * value_bytes, kAlignment);
  tiling.probabilities_at = tiling.scores_at + round_up(scores * size_of(DType::f32), kAlignment);
  tiling.library_at = tiling.probabilities_at + round_up(scores * value_bytes, kAlignment);
  return tiling;
}

struct Chunk {
  std::int64_t first_query, queries, stride;
  GemmAlgorithm score, mix;
};

Chunk chunk_at(Lowering& context, const Problem& problem, const Tiling& tiling, std::int64_t first_query) {
  const std::int64_t queries = std::min(tiling.chunk, problem.queries - first_query), rows = queries * problem.group();
  // Tensor cores want a multiple of 8. The keys added for that are masked, and the cache's values there are finite.
  const std::int64_t stride = round_up(problem.keys_before(first_query + queries), 8);
  const std::int64_t keys = std::min(stride, problem.capacity), dim = problem.head_dim;
  const auto matrix = [](std::int64_t row_stride, std::int64_t rows_apart, DType type) {
    const auto alignment = static_cast<std::uint32_t>(std::gcd(row_stride * size_of(type), kAlignment));
    return GemmProblem::Matrix{
        .row_stride = row_stride, .batch_stride = rows_apart * row_stride, .alignment = alignment};
  };
  const GemmProblem::Matrix grouped = matrix(dim, problem.queries * problem.group(), problem.type);
  const GemmProblem score{.m = rows,
                          .n = keys,
                          .k = dim,
                          .batch = tiling.slab,
                          .a = grouped,
                          .b = matrix(dim, problem.capacity, problem.type),
                          .out = matrix(stride, rows, DType::f32),
                          .in_type = problem.type};
  GemmProblem mix{.m = rows,
                  .n = dim,
                  .k = keys,
                  .batch = tiling.slab,
                  .a = matrix(stride, rows, problem.type),
                  .b = score.b,
                  .out = grouped,
                  .in_type = problem.type,
                  .out_type = problem.type};
  mix.b.transposed = true;
  return {first_query, queries, stride, gemm_algorithms(context, score, 1).front(),
          gemm_algorithms(context, mix, 1).front()};
}

void run_tile(const Bindings& bound, const Problem& problem, const Tiling& tiling, const Chunk& chunk,
              std::int64_t first_problem) {
  const kernels::AttentionArgs args = problem.args(bound);
  const std::int64_t head_bytes = problem.head_dim * size_of(problem.type);
  const std::int64_t cache_at = first_problem * problem.capacity * head_bytes;
  std::byte* grouped =
      bound.workspace + (first_problem * problem.queries + chunk.first_query) * problem.group() * head_bytes;
  std::byte* library = bound.workspace + tiling.library_at;
  const kernels::ScoreTile tile{.scores = reinterpret_cast<float*>(bound.workspace + tiling.scores_at),
                                .probabilities = bound.workspace + tiling.probabilities_at,
                                .first_problem = static_cast<int>(first_problem),
                                .problems = static_cast<int>(tiling.slab),
                                .first_query = static_cast<int>(chunk.first_query),
                                .queries = static_cast<int>(chunk.queries),
                                .stride = static_cast<int>(chunk.stride)};
  const std::byte* keys = bound.as<std::byte>(problem.op.k_cache) + cache_at;
  const std::byte* values = bound.as<std::byte>(problem.op.v_cache) + cache_at;
  chunk.score.launch(bound.queue, {.a = grouped, .b = keys, .out = tile.scores, .workspace = library});
  kernels::causal_softmax(bound.queue, args, tile);
  chunk.mix.launch(bound.queue, {.a = tile.probabilities, .b = values, .out = grouped, .workspace = library});
}

Plan library_plan(Lowering& context, const Problem& problem, const Tiling& tiling) {
  std::vector<Chunk> chunks;
  std::int64_t library_bytes = 0;
  for (std::int64_t first = 0; first < problem.queries; first += tiling.chunk) {
    const Chunk& chunk = chunks.emplace_back(chunk_at(context, problem, tiling, first));
    library_bytes = std::max({library_bytes, chunk.score.workspace_bytes, chunk.mix.workspace_bytes});
  }
  const auto launch = [=](const Bindings& bound) {
    kernels::group_queries(bound.queue, problem.args(bound), bound.workspace);
    for (std::int64_t first = 0; first < problem.sequences * problem.kv_heads; first += tiling.slab) {
      for (const Chunk& chunk : chunks) run_tile(bound, problem, tiling, chunk, first);
    }
    kernels::ungroup_outputs(bound.queue, problem.args(bound), bound.workspace);
  };
  return {.name = fmt::format("attention by matrix products, {} queries at a time", tiling.chunk),
          .launch = launch,
          .workspace_bytes = tiling.library_at + library_bytes,
          .library = true};
}

// Small chunks skip more masked keys and keep their scores in L2; large ones need fewer launches.
Plans library_plans(Lowering& context, const Problem& problem) {
  try {
    const std::int64_t budget = score_budget(context.device());
    const Tiling large = tiling_for(problem, budget, 512), small = tiling_for(problem, budget, 128);
    Plans plans{library_plan(context, problem, large)};
    if (small.chunk != large.chunk) plans.push_back(library_plan(context, problem, small));
    return plans;
  } catch (const Unsupported&) {
    return {};  // The library is missing or lacks the type on this card, and our own kernel needs neither.
  }
}

// ---- A q8_0 cache ----

// The start of the workspace stands in for the caches.
class DequantizedCaches : public Bindings {
 public:
  DequantizedCaches(const Bindings& stored, const Attention& op, std::int64_t cache_bytes)
      : Bindings(stored), stored_(stored), op_(op), cache_bytes_(cache_bytes) {
    workspace += 2 * cache_bytes;
  }
  void* address(TensorId tensor) const override {
    if (tensor != op_.k_cache && tensor != op_.v_cache) return stored_.address(tensor);
    return stored_.workspace + (tensor == op_.v_cache ? cache_bytes_ : 0);
  }

 private:
  const Bindings& stored_;
  const Attention& op_;
  std::int64_t cache_bytes_;
};

// Many queries read each key, so one more pass over the caches costs them little.
void dequantize_first(const Problem& problem, Plan& plan) {
  const std::int64_t values = problem.sequences * problem.kv_heads * problem.capacity * problem.head_dim;
  const std::int64_t cache_bytes = round_up(values * size_of(problem.type), kAlignment);
  const auto rows = static_cast<int>(std::min(round_up(problem.keys_before(problem.queries), 8), problem.capacity));
  plan.launch = [=, launch = plan.launch](const Bindings& bound) {
    kernels::dequantize_caches(bound.queue, problem.args(bound), rows, bound.workspace, bound.workspace + cache_bytes);
    launch(DequantizedCaches(bound, problem.op, cache_bytes));
  };
  plan.name += ", on a dequantized cache";
  plan.workspace_bytes += 2 * cache_bytes;
  plan.numerics.rounded_operands = true;
}

}  // namespace

Plans lower(Lowering& context, const Attention& op) {
  const Problem problem{graph::size_of(context.graph(), op), op, context[op.q].dtype, context[op.k_cache].dtype,
                        static_cast<float>(graph::score_scale(context.graph(), op))};
  if (problem.head_dim > kernels::kMaxHeadDim || problem.head_dim % 2 != 0) {
    throw Unsupported(fmt::format("attention on a GPU needs an even head size of at most {}, and this model's is {}",
                                  kernels::kMaxHeadDim, problem.head_dim));
  }
  if (problem.is_ring() &&
      (problem.capacity % Attention::kRingGranule != 0 || problem.capacity < op.window + problem.queries - 1)) {
    throw Unsupported(fmt::format("a cache of {} rows is no ring for a window of {}", problem.capacity, op.window));
  }
  const bool quantized = is_quantized(problem.cache_type);
  Plans own = own_plans(problem, context.device().sm_count);
  Plans plans = fused_plans(problem, context.device());
  if (problem.queries == 1) {
    // Tensor cores pay where heads share their keys, or a batch leaves the other kernel short of arithmetic.
    if (!quantized && (problem.group() > 1 || problem.sequences > 1)) own.insert(own.end(), plans.begin(), plans.end());
    return own;
  }

  // By the cache's size and not by this op's keys, since all the chunks of a prompt share one workspace.
  if (plans.empty() || library_may_win(context.device(), problem.capacity)) {
    std::ranges::move(library_plans(context, problem), std::back_inserter(plans));
  }
  if (quantized) {
    for (Plan& plan : plans) dequantize_first(problem, plan);
  }
  const double scores = static_cast<double>(problem.sequences * problem.heads * problem.queries) *
                        static_cast<double>(problem.most_visible());
  own.front().last_resort = scores > kMostScoresWorthTiming;
  plans.push_back(own.front());
  return plans;
}

}  // namespace gpubench::cuda
