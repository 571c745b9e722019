// The ops of a variational autoencoder, as ops.hpp defines them. Each is one launch.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// The two halves of the codes' distribution, or their gradients.
struct Gaussian {
  Array mean, log_variance;
};

void reparameterize(const Queue& queue, std::int64_t count, Gaussian codes, Array noise, Array z);
void reparameterize_backward(const Queue& queue, std::int64_t count, Array log_variance, Array noise, Array dz,
                             Gaussian add, Gaussian d_codes);

struct ElboLossArgs {
  static constexpr int kMaxBlocksPerSm = 8;
  std::int64_t batch = 0, logit_count = 0, code_count = 0;  // The counts are over the whole batch.
  Array logits, targets, d_logits;
  Gaussian codes, d_codes;
  const float* loss_scale = nullptr;
  float* loss = nullptr;
  float* block_losses = nullptr;  // Scratch, one for each block.
  unsigned* arrived = nullptr;    // Starts as zero.
};

void elbo_loss(const Queue& queue, const ElboLossArgs& args);

}  // namespace gpubench::kernels
