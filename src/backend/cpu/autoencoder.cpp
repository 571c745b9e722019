// The sampling and the loss of a variational autoencoder.
#include <numeric>
#include <vector>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/exponential.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

void reparameterize(const Stretch& stretch) {
  vectorized([mean = stretch.in[0], log_variance = stretch.in[1], noise = stretch.in[2], z = stretch.out[0],
              count = stretch.size] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) z[i] = mean[i] + exp_of(log_variance[i] / 2) * noise[i];
  });
}

void reparameterize_backward(const Stretch& stretch) {
  vectorized([log_variance = stretch.in[0], noise = stretch.in[1], dz = stretch.in[2], add_mean = stretch.in[3],
              add_log_variance = stretch.in[4], d_mean = stretch.out[0], d_log_variance = stretch.out[1],
              count = stretch.size] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      d_mean[i] = dz[i] + add_mean[i];
      d_log_variance[i] = dz[i] * noise[i] * exp_of(log_variance[i] / 2) / 2 + add_log_variance[i];
    }
  });
}

// This and the next return their part of the loss, and write its gradients times `factor`.
float cross_entropy(const Stretch& stretch, float factor) {
  const auto term = [factor, logits = stretch.in[0], targets = stretch.in[1],
                     d_logits = stretch.out[0]](std::int64_t i) {
    const float logit = logits[i], target = targets[i];
    const float small = exp_of_negative(-std::fabs(logit), kNegligibleExponent);
    d_logits[i] = factor * (sigmoid(logit, small) - target);
    return or_zero(logit > 0, logit) - logit * target + log_of_one_plus(small);
  };
  float loss = 0;
  vectorized([&] { loss = sum_over(stretch.size, term); });
  return loss;
}

float divergence(const Stretch& stretch, float factor) {
  const auto term = [factor, means = stretch.in[0], log_variances = stretch.in[1], d_mean = stretch.out[0],
                     d_log_variance = stretch.out[1]](std::int64_t i) {
    const float mean = means[i], log_variance = log_variances[i], variance = exp_of(log_variance);
    d_mean[i] = factor * mean;
    d_log_variance[i] = factor / 2 * (variance - 1);
    return (mean * mean + variance - 1 - log_variance) / 2;
  };
  float loss = 0;
  vectorized([&] { loss = sum_over(stretch.size, term); });
  return loss;
}

double summed(const Elementwise& terms, float (*part_of)(const Stretch&, float), float factor) {
  std::vector<float> parts(terms.stretches());
  terms.run([&](const Stretch& stretch) { parts[stretch.number] = part_of(stretch, factor); });
  return std::accumulate(parts.begin(), parts.end(), 0.0);
}

}  // namespace

Step lower(const Context& context, const Reparameterize& op) {
  return Elementwise(context, {op.mean, op.log_variance, op.noise}, {op.z}).step(reparameterize);
}

Step lower(const Context& context, const ReparameterizeBackward& op) {
  return Elementwise(context, {op.log_variance, op.noise, op.dz, op.add_mean, op.add_log_variance},
                     {op.d_mean, op.d_log_variance})
      .step(reparameterize_backward);
}

Step lower(const Context& context, const ElboLoss& op) {
  return {[pixels = Elementwise(context, {op.logits, op.targets}, {op.d_logits}),
           latents = Elementwise(context, {op.mean, op.log_variance}, {op.d_mean, op.d_log_variance}),
           loss_scale = context.data<float>(op.loss_scale), loss = context.data<float>(op.loss),
           batch = context[op.logits].rows()](std::byte*) {
    const float factor = *loss_scale / batch;
    *loss = static_cast<float>((summed(pixels, cross_entropy, factor) + summed(latents, divergence, factor)) / batch);
  }};
}

}  // namespace gpubench::cpu
