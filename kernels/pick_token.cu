#include <algorithm>
#include <climits>

#include "kernels/launch.cuh"
#include "kernels/pick_token.hpp"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kPickThreads = 1024;

struct Min {
  __device__ int operator()(int a, int b) const { return a < b ? a : b; }
};

// Computes: the first largest logit of each sequence. Logits that are all NaN give token 0, which is in range.
// Threads:  a block takes a sequence at a time, with 16 loads in flight for each thread.
__global__ void __launch_bounds__(kPickThreads) argmax_kernel(const PickArgs args) {
  for (int sequence = blockIdx.x; sequence < args.sequences; sequence += gridDim.x) {
    const float* logits = args.logits + std::int64_t{sequence} * args.vocabulary;
    float best = -INFINITY;
    int best_token = 0;
#pragma unroll 16
    for (int token = threadIdx.x; token < args.vocabulary; token += kPickThreads) {
      const float logit = __ldg(logits + token);
      best_token = logit > best ? token : best_token;
      best = fmaxf(best, logit);
    }
    const float largest = block_reduce(best, Max{});
    const int token = block_reduce(best == largest ? best_token : INT_MAX, Min{});
    if (threadIdx.x != 0) continue;
    const int position = args.positions[sequence] += args.advance;
    args.tokens[std::int64_t{sequence} * args.length + position] = token;
  }
}

}  // namespace

void pick_token(const Queue& queue, const PickArgs& args) {
  const int threads = std::min((args.vocabulary + kWarpSize - 1) / kWarpSize * kWarpSize, kPickThreads);
  launch(argmax_kernel, queue.blocks_for(args.sequences, 1, 2), threads, 0, queue, args);
}

}  // namespace gpubench::kernels
