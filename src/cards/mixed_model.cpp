#include "cards/mixed_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpubench::cards {
namespace {

constexpr int kNewtonSteps = 7;
constexpr double kDamping = 0.7;
constexpr double kHuberLimit = 1.5;  // Deviations, past which a result counts for less.

double dot(const std::vector<double>& a, const std::vector<double>& b, std::size_t count) {
  return std::transform_reduce(a.data(), a.data() + count, b.data(), 0.0);
}

}  // namespace

MixedModel::MixedModel(const std::vector<Sample>& samples, double noise) : noise_(noise) {
  for (const Sample& sample : samples) {
    for (const Group& group : sample.input.groups) {
      if (first_effect_.try_emplace(group.name, effects_.size()).second)
        effects_.resize(effects_.size() + sample.input.terms.size() + 1);
    }
  }
  for (int i = 0; i < kNewtonSteps; ++i) step(samples);
}

MixedModel::Linearized MixedModel::linearize(const Input& input) const {
  const std::size_t count = input.terms.size();
  std::vector<double> logs(count), shares(count);
  for (const Group& group : input.groups) {
    const auto first = first_effect_.find(group.name);
    for (std::size_t k = 0; k < count && first != first_effect_.end(); ++k)
      logs[k] += group.each_term * effects_[first->second + k] + group.all_terms * effects_[first->second + count];
  }
  Linearized line;
  for (std::size_t k = 0; k < count; ++k) line.seconds += shares[k] = input.terms[k] * std::exp(logs[k]);
  for (const Group& group : input.groups) {
    const auto first = first_effect_.find(group.name);
    for (std::size_t k = 0; k <= count; ++k) {
      const double slope = k < count ? group.each_term * shares[k] / line.seconds : group.all_terms;
      line.variance += slope * slope;
      if (slope != 0 && first != first_effect_.end()) line.slopes.emplace_back(first->second + k, slope);
    }
  }
  return line;
}

void MixedModel::solve_lower(std::vector<double>& values) const {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = (values[i] - dot(cholesky_[i], values, i)) / cholesky_[i][i];
}

// There are fewer samples than effects, so the equations are solved for the samples' weights.
void MixedModel::step(const std::vector<Sample>& samples) {
  const std::size_t count = samples.size();
  slopes_.assign(effects_.size(), {});
  cholesky_.assign(count, std::vector<double>(count));
  std::vector<double> weights(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Linearized line = linearize(samples[i].input);
    weights[i] = std::log(samples[i].seconds / line.seconds);
    std::vector<double>& row = cholesky_[i];
    row[i] = noise_ * std::max(noise_, std::abs(weights[i]) / kHuberLimit);
    for (const auto& [effect, slope] : line.slopes) {
      weights[i] += slope * effects_[effect];
      slopes_[effect].emplace_back(i, slope);
      for (const auto& [other, its_slope] : slopes_[effect]) row[other] += slope * its_slope;
    }
    for (std::size_t j = 0; j < i; ++j) row[j] = (row[j] - dot(cholesky_[j], row, j)) / cholesky_[j][j];
    row[i] = std::sqrt(row[i] - dot(row, row, i));
  }
  solve_lower(weights);
  for (std::size_t i = count; i-- > 0;) {
    weights[i] /= cholesky_[i][i];
    for (std::size_t j = 0; j < i; ++j) weights[j] -= cholesky_[i][j] * weights[i];
  }
  for (std::size_t effect = 0; effect < effects_.size(); ++effect) {
    double target = 0;
    for (const auto& [sample, slope] : slopes_[effect]) target += slope * weights[sample];
    effects_[effect] += kDamping * (target - effects_[effect]);
  }
}

MixedModel::Prediction MixedModel::predict(const Input& input) const {
  const Linearized line = linearize(input);
  std::vector<double> covariances(cholesky_.size());
  for (const auto& [effect, slope] : line.slopes) {
    for (const auto& [sample, its_slope] : slopes_[effect]) covariances[sample] += slope * its_slope;
  }
  solve_lower(covariances);
  const double explained = dot(covariances, covariances, covariances.size());
  return {.seconds = line.seconds, .deviation = std::sqrt(line.variance - explained + noise_ * noise_)};
}

}  // namespace gpubench::cards
