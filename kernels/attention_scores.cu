// The steps of prefill attention that are not matrix products.
#include <cfloat>

#include "kernels/array.cuh"
#include "kernels/attention.hpp"
#include "kernels/images.hpp"
#include "kernels/launch.cuh"
#include "kernels/quantize.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / kWarpSize;

// Computes: to[s, b, a] = from[s, a, b], for runs of `width` words.
// Threads:  a word each, in the order of `to`.
template <class Word>
__global__ void transpose_heads(const Word* from, Word* to, std::int64_t words, unsigned a_size, unsigned b_size,
                                unsigned width) {
  for (std::int64_t at = grid_thread(); at < words; at += grid_threads()) {
    const auto run = static_cast<unsigned>(at / width);
    const unsigned a = run % a_size, b = run / a_size % b_size, s = run / a_size / b_size;
    to[at] = from[((std::int64_t{s} * a_size + a) * b_size + b - run) * width + at];
  }
}

void launch_swap(const Queue& queue, const AttentionArgs& args, const void* from, void* to, int a_size, int b_size) {
  const unsigned run_bytes = args.heads / args.kv_heads * args.head_dim * size_of(args.q.type);
  const auto in_words_of = [&](auto word) {
    using Word = decltype(word);
    const unsigned width = run_bytes / sizeof(Word);
    const std::int64_t words = std::int64_t{args.sequences} * a_size * b_size * width;
    launch(transpose_heads<Word>, queue.blocks_for(words, kThreads), kThreads, 0, queue, static_cast<const Word*>(from),
           static_cast<Word*>(to), words, a_size, b_size, width);
  };
  if (run_bytes % sizeof(uint4) == 0) return in_words_of(uint4{});
  in_words_of(std::uint32_t{});
}

// Bytes:    the rows, in and out.
// Threads:  the grid's y loops over the heads of both caches, and each thread of its x has eight values.
__global__ void dequantize_caches_kernel(const AttentionArgs args, int rows, void* keys, void* values) {
  const std::int64_t at = grid_thread() * kVec8;
  if (at >= std::int64_t{rows} * args.head_dim) return;
  const auto row = static_cast<int>(at / args.head_dim), column = static_cast<int>(at % args.head_dim);
  for (int head = blockIdx.y; head < 2 * args.sequences * args.kv_heads; head += gridDim.y) {
    const bool is_value = head % 2 != 0;
    const std::int64_t first = std::int64_t{head / 2} * args.capacity;
    const RawVec8 raw =
        fetch_q8_0(is_value ? args.v_cache.data : args.k_cache.data, first + row, args.head_dim, column);
    store_vec8({is_value ? values : keys, args.q.type}, first * args.head_dim + at, widen_q8_0(raw));
  }
}

// The rows of a cache that a query may see: `count` of them up to `last`, which in a ring may wrap round.
struct Visible {
  int last, count;
  int end;  // Of the rows that are in use.

  __device__ bool has(int row) const { return row < end && (row <= last ? last - row : last - row + end) < count; }
};

// Eight scores in units of log 2, or minus infinity for keys that are not visible.
__device__ Vec8 visible_scores(const ScoreTile& tile, std::int64_t start, int key, Visible visible, float scale) {
  Vec8 scores = {};
  if (key < visible.end) scores = widen(fetch_vec8({tile.scores, DType::f32}, start + key), DType::f32);
#pragma unroll
  for (int i = 0; i < kVec8; ++i) scores.item[i] = visible.has(key + i) ? scale * scores.item[i] : -INFINITY;
  return scores;
}

// Computes: the softmax of each row over the keys that its query may see.
// Bytes:    the visible scores and all the probabilities. The second read of a row comes from cache.
// Threads:  a warp takes a row at a time, eight keys to a lane.
__global__ void causal_softmax_rows(const AttentionArgs args, const ScoreTile tile) {
  constexpr int kStride = kWarpSize * kVec8;
  const int first = threadIdx.x % kWarpSize * kVec8, group = args.heads / args.kv_heads;
  const int rows = tile.problems * tile.queries * group;
  const float scale = kLog2E * args.scale;
  for (int row = blockIdx.x * kWarps + threadIdx.x / kWarpSize; row < rows; row += gridDim.x * kWarps) {
    const int sequence = (tile.first_problem + row / group / tile.queries) / args.kv_heads;
    const int query = tile.first_query + row / group % tile.queries;
    const int keys = args.positions ? args.positions[sequence] + query + 1 : args.capacity;
    const Visible visible{(keys - 1) % args.capacity, min(keys, args.window), min(keys, args.capacity)};
    const std::int64_t start = std::int64_t{row} * tile.stride;

    float largest = -FLT_MAX, total = 0;
    if (args.sinks && first == 0) {
      largest =
          kLog2E * args.sinks[(tile.first_problem + row / group / tile.queries) % args.kv_heads * group + row % group];
      total = 1;
    }
    for (int key = first; key < visible.end; key += kStride) {
      const Vec8 scores = visible_scores(tile, start, key, visible, scale);
      const float before = largest;
#pragma unroll
      for (const float score : scores.item) largest = fmaxf(largest, score);
      total *= exp2f(before - largest);
#pragma unroll
      for (const float score : scores.item) total += exp2f(score - largest);
    }
    const float row_largest = warp_reduce(largest, Max{});
    const float inverse = 1 / warp_reduce(total * exp2f(largest - row_largest));

    for (int key = first; key < tile.stride; key += kStride) {
      Vec8 values = visible_scores(tile, start, key, visible, scale);
#pragma unroll
      for (float& value : values.item) value = exp2f(value - row_largest) * inverse;
      store_vec8({tile.probabilities, args.q.type}, start + key, values);
    }
  }
}

}  // namespace

void dequantize_caches(const Queue& queue, const AttentionArgs& args, int rows, void* keys, void* values) {
  const std::int64_t width = pieces_of(std::int64_t{rows} * args.head_dim, kThreads * kVec8);
  launch(dequantize_caches_kernel, grid_over_rows(queue, width, std::int64_t{2} * args.sequences * args.kv_heads, 32),
         kThreads, 0, queue, args, rows, keys, values);
}

void group_queries(const Queue& queue, const AttentionArgs& args, void* grouped) {
  launch_swap(queue, args, args.q.data, grouped, args.queries, args.kv_heads);
}

void ungroup_outputs(const Queue& queue, const AttentionArgs& args, void* grouped) {
  launch_swap(queue, args, grouped, args.out.data, args.kv_heads, args.queries);
}

void causal_softmax(const Queue& queue, const AttentionArgs& args, const ScoreTile& tile) {
  const std::int64_t rows = std::int64_t{tile.problems} * tile.queries * (args.heads / args.kv_heads);
  launch(causal_softmax_rows, queue.blocks_for(rows, kWarps), kThreads, 0, queue, args, tile);
}

}  // namespace gpubench::kernels
