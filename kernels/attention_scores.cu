// The steps of prefill attention that are not matrix products.
#include <cfloat>

#include "kernels/array.cuh"
#include "kernels/attention.hpp"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"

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

// Eight scores in units of log 2, or minus infinity from key `visible` on.
__device__ Vec8 visible_scores(const ScoreTile& tile, std::int64_t start, int key, int visible, float scale) {
  Vec8 scores = {};
  if (key < visible) scores = widen(fetch_vec8({tile.scores, DType::f32}, start + key), DType::f32);
#pragma unroll
  for (int i = 0; i < kVec8; ++i) scores.item[i] = key + i < visible ? scale * scores.item[i] : -INFINITY;
  return scores;
}

// Computes: the softmax of each row over the keys that its query may see.
// Bytes:    the visible scores and all the probabilities. The second read of a row comes from cache.
// Threads:  a warp takes a row at a time, eight keys to a lane.
__global__ void causal_softmax_rows(const AttentionArgs args, const ScoreTile tile) {
  constexpr int kStride = kWarpSize * kVec8;
  const int first = threadIdx.x % kWarpSize * kVec8, group = args.heads / args.kv_heads;
  const int rows = tile.problems * tile.queries * group;
  const float scale = kLog2E / sqrtf(static_cast<float>(args.head_dim));
  for (int row = blockIdx.x * kWarps + threadIdx.x / kWarpSize; row < rows; row += gridDim.x * kWarps) {
    const int sequence = (tile.first_problem + row / group / tile.queries) / args.kv_heads;
    const int query = tile.first_query + row / group % tile.queries;
    const int visible = args.positions ? args.positions[sequence] + query + 1 : args.capacity;
    const std::int64_t start = std::int64_t{row} * tile.stride;

    float largest = -FLT_MAX, total = 0;
    for (int key = first; key < visible; key += kStride) {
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
