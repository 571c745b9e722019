#include <algorithm>

#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations& out, const ColumnSum& op) {
  DeviceTensor x = out.read(op.x);
  const std::int64_t rows = out[op.x].rows();
  for (const std::int64_t column : out.sample(op.out, rows)) {
    Sum sum;
    for (std::int64_t row = 0; row < rows; ++row) sum.add(x(row, column));
    out.add(op.out, column, sum.rounded());
  }
}

void expect(Expectations& out, const CrossEntropy& op) {
  DeviceTensor logits = out.read(op.logits);
  DeviceTensor labels = out.read(op.labels);
  const std::int64_t rows = out[op.logits].rows();
  const std::int64_t classes = out[op.logits].columns();
  const auto batch = static_cast<double>(rows);

  std::vector<double> log_sums;
  double magnitude = 0;
  Sum loss;
  for (std::int64_t row = 0; row < rows; ++row) {
    double largest = logits(row, 0);
    for (std::int64_t c = 0; c < classes; ++c) {
      largest = std::max(largest, logits(row, c));
      magnitude = std::max(magnitude, std::abs(logits(row, c)));
    }
    double sum = 0;
    for (std::int64_t c = 0; c < classes; ++c) sum += std::exp(logits(row, c) - largest);
    log_sums.push_back(largest + std::log(sum));
    loss.add((log_sums.back() - logits(row, labels.integer(row))) / batch);
  }
  // An absolute error in an exponent is a relative one in the probability.
  const double exponent_error = kFloatRoundoff * (32 + 16 * magnitude + 4 * std::sqrt(static_cast<double>(classes)));
  Estimate mean = loss.rounded();
  mean.error += exponent_error;
  out.add(op.loss, 0, mean);

  const double factor = out.read(op.loss_scale)[0] / batch;
  for (const std::int64_t i : out.sample(op.d_logits)) {
    const std::int64_t row = i / classes;
    const double probability = std::exp(logits[i] - log_sums[static_cast<std::size_t>(row)]);
    const double target = labels.integer(row) == i % classes ? 1 : 0;
    const double scale = factor * (probability + target);
    out.add(op.d_logits, i, {factor * (probability - target), exponent_error * scale, scale});
  }
}

void expect(Expectations& out, const Sgd& op) {
  const double loss_scale = out.read(op.loss_scale)[0];
  const auto share_of_effort = static_cast<std::int64_t>(op.parameters.size()) << 10;
  for (const Sgd::Parameter& parameter : op.parameters) {
    DeviceTensor weight = out.read(parameter.weight);
    DeviceTensor velocity = out.read(parameter.velocity);
    DeviceTensor gradient = out.read(parameter.gradient);
    for (const std::int64_t i : out.sample(parameter.weight, share_of_effort)) {
      Sum sum;
      sum.add(op.momentum * velocity[i]);
      sum.add(gradient[i] / loss_scale);
      sum.add(op.weight_decay * weight[i]);
      const Estimate moved = sum.rounded();
      out.add(parameter.velocity, i, moved);

      const double value = weight[i] - op.rate * moved.value;
      const Estimate updated{value, 2 * op.rate * moved.error + kFloatRoundoff * std::abs(value), std::abs(weight[i])};
      out.add(parameter.weight, i, updated);
      if (parameter.copy) out.add(parameter.copy, i, updated);
    }
  }
}

}  // namespace gpubench::reference
