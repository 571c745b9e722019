// The steps around the experts' products: choosing experts, sorting tokens by them, and mixing what they give.
#include "kernels/array.cuh"
#include "kernels/experts.hpp"
#include "kernels/images.hpp"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kMixThreads = 64;

// Orders as the floats do. NaN is the largest, so that it reaches the weights and the ranks stay distinct.
__device__ unsigned sort_key(float value) {
  const unsigned bits = value == 0 ? 0 : __float_as_uint(value);
  return value != value ? ~0U : bits >> 31 ? ~bits : bits | 1U << 31;
}

// Computes: the largest logits of each row, and their softmax.
// Threads:  a block takes a row. Each thread has an expert, and counts those that come before it.
__global__ void __launch_bounds__(kMostExperts, 1) top_k_kernel(const TopKArgs args) {
  __shared__ unsigned keys[kMostExperts];
  const int expert = threadIdx.x;
  const bool exists = expert < args.experts;
  for (std::int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
    const float logit = exists ? args.logits[row * args.stride + expert] : -INFINITY;
    const unsigned key = sort_key(logit);
    keys[expert] = key;
    const float share = expf(logit - block_reduce(logit, Max{}));  // Its barriers also publish the keys.
    int rank = 0;
#pragma unroll 16
    for (int other = 0; other < args.experts; ++other)
      rank += keys[other] > key || (keys[other] == key && other < expert);
    const bool chosen = exists && rank < args.chosen;
    const float total = block_reduce(chosen || !args.renormalize ? share : 0);
    if (!chosen) continue;
    args.ids[row * args.chosen + rank] = expert;
    args.weights[row * args.chosen + rank] = __fdividef(share, total);
  }
}

// Puts each slot after those of the earlier tokens that chose its expert, from next[expert] on. An atomic counter would
// order them differently each time, and a slot's place can change the last bit of its norm.
__device__ void place_slots(const GroupingArgs& args, int* next) {
  constexpr int kWords = 8;
  __shared__ unsigned chosen_by[kWords][kMostExperts];  // A bit for each token of this round.
  for (int first = 0; first < args.slots; first += kWords * 32 * args.chosen) {
    const int count = min(kWords * 32 * args.chosen, args.slots - first);
    for (auto& word : chosen_by) word[threadIdx.x] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int token = i / args.chosen;
      atomicOr(&chosen_by[token / 32][args.ids[first + i]], 1U << token % 32);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
      const int token = i / args.chosen, expert = args.ids[first + i];
      int place = next[expert] + __popc(chosen_by[token / 32][expert] & ((1U << token % 32) - 1));
      for (int word = 0; word < token / 32; ++word) place += __popc(chosen_by[word][expert]);
      args.order[place] = first + i;
    }
    __syncthreads();
    for (const auto& word : chosen_by) next[threadIdx.x] += __popc(word[threadIdx.x]);
  }
}

// Computes: a counting sort.
// Threads:  one block, with a thread for each expert.
__global__ void __launch_bounds__(kMostExperts, 1) group_by_expert_kernel(const GroupingArgs args, int tile_count) {
  __shared__ int counts[kMostExperts], tile_counts[kMostExperts], next[kMostExperts];
  const int expert = threadIdx.x;
  counts[expert] = next[expert] = 0;
  __syncthreads();
  for (int slot = threadIdx.x; slot < args.slots; slot += blockDim.x) atomicAdd(&counts[args.ids[slot]], 1);
  for (int tile = threadIdx.x; tile < tile_count; tile += blockDim.x) args.tiles[tile] = {};
  __syncthreads();
  tile_counts[expert] = (counts[expert] + args.tile_slots - 1) / args.tile_slots;
  __syncthreads();
  if (expert < args.experts) {
    int first = 0, tile = 0;
#pragma unroll 8
    for (int other = 0; other < expert; ++other) {
      first += counts[other];
      tile += tile_counts[other];
    }
    next[expert] = first;
    for (const int end = first + counts[expert]; first < end; first += args.tile_slots) {
      args.tiles[tile++] = {expert, first, min(first + args.tile_slots, end)};
    }
  }
  place_slots(args, next);
}

// Bytes:    the sums, `add` and `out`.
// Threads:  the grid's y loops over tokens, and each thread of its x has eight columns.
__global__ void __launch_bounds__(kMixThreads, 8) mix_experts_kernel(const ExpertMix mix) {
  const std::int64_t column = grid_thread() * kVec8, left = mix.width - column;
  if (left <= 0) return;
  for (std::int64_t token = blockIdx.y; token < mix.tokens; token += gridDim.y) {
    Vec8 total = mix.add.data ? load_vec8(mix.add, token * mix.width + column, left) : Vec8{};
#pragma unroll 4
    for (std::int64_t slot = token * mix.chosen; slot < (token + 1) * mix.chosen; ++slot) {
      const Vec8 sums = load_vec8({mix.sums, DType::f32}, slot * mix.width + column, left);
#pragma unroll
      for (int i = 0; i < kVec8; ++i) total.item[i] = fmaf(mix.weights[slot], sums.item[i], total.item[i]);
    }
    store_vec8(mix.out, token * mix.width + column, left, total);
  }
}

unsigned whole_warps(int threads) { return static_cast<unsigned>(pieces_of(threads, kWarpSize)) * kWarpSize; }

}  // namespace

void top_k(const Queue& queue, const TopKArgs& args) {
  launch(top_k_kernel, queue.blocks_for(args.rows, 1), whole_warps(args.experts), 0, queue, args);
}

void group_by_expert(const Queue& queue, const GroupingArgs& args) {
  const int threads = std::clamp(args.slots / 4, args.experts, kMostExperts);
  launch(group_by_expert_kernel, 1, whole_warps(threads), 0, queue, args, args.tile_count());
}

void mix_experts(const Queue& queue, const ExpertMix& mix) {
  launch(mix_experts_kernel, grid_over_rows(queue, pieces_of(mix.width, kMixThreads * kVec8), mix.tokens, 32),
         kMixThreads, 0, queue, mix);
}

}  // namespace gpubench::kernels
