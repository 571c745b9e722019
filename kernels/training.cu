#include "kernels/last_block.cuh"
#include "kernels/launch.cuh"
#include "kernels/raw_pack.cuh"
#include "kernels/reduce.cuh"
#include "kernels/training.hpp"

namespace gpubench::kernels {
namespace {

constexpr int kLossThreads = 128, kSgdThreads = 256;

template <class T>
__device__ void row_loss(const CrossEntropyArgs& args, std::int64_t row) {
  const T* logits = static_cast<const T*>(args.logits) + row * args.classes;
  T* d_logits = static_cast<T*>(args.d_logits) + row * args.classes;
  float largest = -INFINITY, sum = 0;
  for (std::int64_t i = threadIdx.x; i < args.classes; i += kLossThreads) largest = fmaxf(largest, to_float(logits[i]));
  largest = block_reduce(largest, Max{});
  for (std::int64_t i = threadIdx.x; i < args.classes; i += kLossThreads) sum += expf(to_float(logits[i]) - largest);
  sum = block_reduce(sum);

  const std::int32_t label = args.labels[row];
  const float scale = *args.loss_scale / static_cast<float>(args.rows);
  for (std::int64_t i = threadIdx.x; i < args.classes; i += kLossThreads) {
    const float shifted = to_float(logits[i]) - largest;
    d_logits[i] = from_float<T>((expf(shifted) / sum - (i == label ? 1.0F : 0.0F)) * scale);
    if (i == label) args.row_losses[row] = logf(sum) - shifted;
  }
}

// Bytes:   the logits and their gradient once. A row is read three times, but from the cache.
// Threads: a block takes a row at a time, and the last block to finish averages their losses.
template <class T>
__global__ void __launch_bounds__(kLossThreads) cross_entropy_kernel(CrossEntropyArgs args) {
  for (std::int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) row_loss<T>(args, row);
  if (!is_last_block(args.arrived, gridDim.x)) return;
  float sum = 0;
  for (std::int64_t row = threadIdx.x; row < args.rows; row += kLossThreads) sum += args.row_losses[row];
  sum = block_reduce(sum);
  if (threadIdx.x == 0) *args.loss = sum / static_cast<float>(args.rows);
}

template <class T, int N>
__device__ void update(const SgdArgs& args, const SgdChunk& chunk, int at, float unscale) {
  RawPack<float, N> raw_weight, raw_velocity;
  RawPack<T, N> raw_gradient;
  raw_weight.load(chunk.weight + at);
  raw_velocity.load(chunk.velocity + at);
  raw_gradient.load(static_cast<const T*>(chunk.gradient) + at);
  Floats<N> weight = raw_weight.widen(), velocity = raw_velocity.widen();
  const Floats<N> gradient = raw_gradient.widen();
  bool finite = true;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const float g = gradient[i] * unscale;
    finite = finite && isfinite(g);
    velocity[i] = args.momentum * velocity[i] + g + args.weight_decay * weight[i];
    weight[i] -= args.rate * velocity[i];
  }
  store_rounded(chunk.weight + at, weight);
  store_rounded(chunk.velocity + at, velocity);
  if (chunk.copy != nullptr) store_rounded(static_cast<T*>(chunk.copy) + at, weight);
  if (!finite) *args.overflow = 1;
}

template <class T>
__device__ void update_chunk(const SgdArgs& args, const SgdChunk& chunk, float unscale) {
  const int thread = static_cast<int>(threadIdx.x), packed = chunk.count / 4 * 4;
  for (int at = thread * 4; at < packed; at += kSgdThreads * 4) update<T, 4>(args, chunk, at, unscale);
  if (packed + thread < chunk.count) update<T, 1>(args, chunk, packed + thread, unscale);
}

// Bytes:   weight and velocity both ways, gradient and copy once.
// Threads: a block takes a chunk at a time, four neighbours to a thread.
__global__ void __launch_bounds__(kSgdThreads, 4) sgd_kernel(SgdArgs args) {
  const float unscale = 1 / *args.loss_scale;
  for (std::int64_t number = blockIdx.x; number < args.chunk_count; number += gridDim.x) {
    const SgdChunk chunk = args.chunks[number];
    if (chunk.gradient_type == DType::f32) update_chunk<float>(args, chunk, unscale);
    if (chunk.gradient_type == DType::f16) update_chunk<__half>(args, chunk, unscale);
    if (chunk.gradient_type == DType::bf16) update_chunk<__nv_bfloat16>(args, chunk, unscale);
  }
}

}  // namespace

void cross_entropy(const Queue& queue, const CrossEntropyArgs& args) {
  with_real_type(args.type, [&](auto zero) {
    launch(cross_entropy_kernel<decltype(zero)>, queue.blocks_for(args.rows, 1), kLossThreads, 0, queue, args);
  });
}

void sgd(const Queue& queue, const SgdArgs& args) {
  // Several waves, since chunks differ in size and a long last block would leave the card idle.
  launch(sgd_kernel, queue.blocks_for(args.chunk_count, 1, 32), kSgdThreads, 0, queue, args);
}

}  // namespace gpubench::kernels
