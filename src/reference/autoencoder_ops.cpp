#include <algorithm>

#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// added + factor * e^exponent. An absolute error in the exponent is a relative one in the power.
Estimate add_power(double added, double factor, double exponent) {
  const double product = factor * std::exp(exponent);
  Estimate sum = in_fp32(added + product, std::abs(added) + std::abs(product));
  sum.error += (8 + 4 * std::abs(exponent)) * kFloatRoundoff * std::abs(product);
  return sum;
}

Estimate summed_loss(const Expectations& out, const ElboLoss& op) {
  Sum sum;
  double errors = 0;
  const auto add = [&](const Estimate& term) {
    sum.add(term.value);
    errors += term.error;
  };
  DeviceTensor logits = out.read(op.logits);
  DeviceTensor targets = out.read(op.targets);
  for (std::int64_t i = 0, count = out[op.logits].elements(); i < count; ++i) {
    const double softplus = std::max(logits[i], 0.0) + std::log1p(std::exp(-std::abs(logits[i])));
    add(in_fp32(softplus - logits[i] * targets[i], 1 + std::abs(logits[i])));
  }
  DeviceTensor mean = out.read(op.mean);
  DeviceTensor log_variance = out.read(op.log_variance);
  for (std::int64_t i = 0, count = out[op.mean].elements(); i < count; ++i) {
    Estimate divergence = add_power((mean[i] * mean[i] - 1 - log_variance[i]) / 2, 0.5, log_variance[i]);
    divergence.error += 4 * kFloatRoundoff * (1 + std::abs(log_variance[i]));
    add(divergence);
  }
  Estimate loss = sum.rounded();
  loss.error += errors;
  return loss;
}

}  // namespace

void expect(Expectations& out, const Reparameterize& op) {
  DeviceTensor mean = out.read(op.mean);
  DeviceTensor log_variance = out.read(op.log_variance);
  DeviceTensor noise = out.read(op.noise);
  for (const std::int64_t i : out.sample(op.z)) out.add(op.z, i, add_power(mean[i], noise[i], log_variance[i] / 2));
}

void expect(Expectations& out, const ReparameterizeBackward& op) {
  DeviceTensor log_variance = out.read(op.log_variance);
  DeviceTensor noise = out.read(op.noise);
  DeviceTensor dz = out.read(op.dz);
  DeviceTensor add_mean = out.read(op.add_mean);
  DeviceTensor add_log_variance = out.read(op.add_log_variance);
  for (const std::int64_t i : out.sample(op.dz)) {
    out.add(op.d_mean, i, in_fp32(dz[i] + add_mean[i], std::abs(dz[i]) + std::abs(add_mean[i])));
    out.add(op.d_log_variance, i, add_power(add_log_variance[i], dz[i] * noise[i] / 2, log_variance[i] / 2));
  }
}

void expect(Expectations& out, const ElboLoss& op) {
  const auto batch = static_cast<double>(out[op.logits].rows());
  const Estimate loss = summed_loss(out, op);
  out.add(op.loss, 0, {loss.value / batch, loss.error / batch, loss.scale / batch});

  const double factor = out.read(op.loss_scale)[0] / batch;
  DeviceTensor logits = out.read(op.logits);
  DeviceTensor targets = out.read(op.targets);
  for (const std::int64_t i : out.sample(op.d_logits)) {
    const double sigmoid = 1 / (1 + std::exp(-logits[i]));
    out.add(op.d_logits, i, in_fp32(factor * (sigmoid - targets[i]), factor * (1 + std::abs(targets[i]))));
  }
  DeviceTensor mean = out.read(op.mean);
  DeviceTensor log_variance = out.read(op.log_variance);
  for (const std::int64_t i : out.sample(op.d_mean)) {
    out.add(op.d_mean, i, in_fp32(factor * mean[i], factor * std::abs(mean[i])));
    out.add(op.d_log_variance, i, add_power(-factor / 2, factor / 2, log_variance[i]));
  }
}

}  // namespace gpubench::reference
