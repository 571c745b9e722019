#include "kernels/autoencoder.hpp"
#include "kernels/last_block.cuh"
#include "kernels/reduce.cuh"
#include "kernels/vec8.cuh"

namespace gpubench::kernels {
namespace {

__global__ void reparameterize_forward(std::int64_t count, Gaussian codes, Array noise, Array z) {
  for_each_vec8(count, [&](Vec8Place place) {
    const Vec8 log_variances = place.load(codes.log_variance), noises = place.load(noise);
    Vec8 values = place.load(codes.mean);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) values.item[i] += expf(log_variances.item[i] / 2) * noises.item[i];
    place.store(z, values);
  });
}

__global__ void reparameterize_backward_kernel(std::int64_t count, Array log_variance, Array noise, Array dz,
                                               Gaussian add, Gaussian d_codes) {
  for_each_vec8(count, [&](Vec8Place place) {
    const Vec8 log_variances = place.load(log_variance), noises = place.load(noise), gradients = place.load(dz);
    Vec8 d_mean = place.load(add.mean), d_log_variance = place.load(add.log_variance);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) {
      d_mean.item[i] += gradients.item[i];
      d_log_variance.item[i] += gradients.item[i] * noises.item[i] * expf(log_variances.item[i] / 2) / 2;
    }
    place.store(d_codes.mean, d_mean);
    place.store(d_codes.log_variance, d_log_variance);
  });
}

// Each returns this thread's part of the loss, and writes its gradients times `scale`.

__device__ float cross_entropy_part(const ElboLossArgs& args, float scale) {
  float sum = 0;
  for_each_vec8(args.logit_count, [&](Vec8Place place) {
    const Vec8 logits = place.load(args.logits), targets = place.load(args.targets);
    Vec8 gradients;
#pragma unroll
    for (int i = 0; i < kVec8; ++i) {
      const float logit = logits.item[i], odds = expf(-fabsf(logit));  // Of the less likely outcome: at most 1.
      if (i < place.left) sum += fmaxf(logit, 0) - logit * targets.item[i] + log1pf(odds);
      gradients.item[i] = (__fdividef(logit > 0 ? 1 : odds, 1 + odds) - targets.item[i]) * scale;
    }
    place.store(args.d_logits, gradients);
  });
  return sum;
}

__device__ float divergence_part(const ElboLossArgs& args, float scale) {
  float sum = 0;
  for_each_vec8(args.code_count, [&](Vec8Place place) {
    Vec8 means = place.load(args.codes.mean), log_variances = place.load(args.codes.log_variance);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) {  // The zeros that fill a short vector diverge by nothing.
      const float excess = expm1f(log_variances.item[i]);
      sum += (means.item[i] * means.item[i] + excess - log_variances.item[i]) / 2;
      means.item[i] *= scale;
      log_variances.item[i] = excess / 2 * scale;
    }
    place.store(args.d_codes.mean, means);
    place.store(args.d_codes.log_variance, log_variances);
  });
  return sum;
}

// Bytes:   every operand once.
// Threads: eight logits and then eight codes at a time. The last block to finish adds up the blocks' losses.
__global__ void __launch_bounds__(kVec8Threads) elbo_loss_kernel(const ElboLossArgs args) {
  const auto batch = static_cast<float>(args.batch);
  const float scale = *args.loss_scale / batch;
  const float own = block_reduce(cross_entropy_part(args, scale) + divergence_part(args, scale));
  if (threadIdx.x == 0) args.block_losses[blockIdx.x] = own;
  if (!is_last_block(args.arrived, gridDim.x)) return;
  float sum = 0;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += kVec8Threads) sum += args.block_losses[block];
  sum = block_reduce(sum);
  if (threadIdx.x == 0) *args.loss = sum / batch;
}

}  // namespace

void reparameterize(const Queue& queue, std::int64_t count, Gaussian codes, Array noise, Array z) {
  launch_vec8(reparameterize_forward, queue, count, codes, noise, z);
}

void reparameterize_backward(const Queue& queue, std::int64_t count, Array log_variance, Array noise, Array dz,
                             Gaussian add, Gaussian d_codes) {
  launch_vec8(reparameterize_backward_kernel, queue, count, log_variance, noise, dz, add, d_codes);
}

void elbo_loss(const Queue& queue, const ElboLossArgs& args) {
  const unsigned blocks = queue.blocks_for(args.logit_count, kVec8Threads * kVec8, ElboLossArgs::kMaxBlocksPerSm);
  launch(elbo_loss_kernel, blocks, kVec8Threads, 0, queue, args);
}

}  // namespace gpubench::kernels
