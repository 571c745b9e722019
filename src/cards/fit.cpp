#include "cards/fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpubench::cards {
namespace {

constexpr double kCoverage = 0.85;
constexpr int kSweeps = 2000;

// Coordinate descent on the normal equations of (terms . coefficients) * rate = 1, without the group `left_out`.
std::vector<double> solve(const std::vector<Observation>& observations, const std::string* left_out) {
  const std::size_t size = observations.front().terms.size();
  std::vector<std::vector<double>> gram(size, std::vector<double>(size));
  std::vector<double> target(size);
  for (const Observation& seen : observations) {
    if (left_out != nullptr && seen.group == *left_out) continue;
    for (std::size_t i = 0; i < size; ++i) {
      target[i] += seen.terms[i] * seen.rate;
      for (std::size_t j = 0; j < size; ++j) gram[i][j] += seen.terms[i] * seen.terms[j] * seen.rate * seen.rate;
    }
  }
  std::vector<double> coefficients(size);
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (std::size_t i = 0; i < size; ++i) {
      if (gram[i][i] == 0) continue;
      const double reached = std::inner_product(gram[i].begin(), gram[i].end(), coefficients.begin(), 0.0);
      coefficients[i] = std::max(0.0, coefficients[i] + (target[i] - reached) / gram[i][i]);
    }
  }
  return coefficients;
}

}  // namespace

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

double Fit::rate(const std::vector<double>& terms) const {
  return 1 / std::inner_product(terms.begin(), terms.end(), coefficients.begin(), 0.0);
}

Fit fit_times(const std::vector<Observation>& observations) {
  std::vector<double> misses;
  for (const Observation& seen : observations) {
    const double ratio = Fit{.coefficients = solve(observations, &seen.group)}.rate(seen.terms) / seen.rate;
    misses.push_back(std::max(ratio, 1 / ratio));
  }
  std::ranges::sort(misses);
  // One more card is as likely to rank in any of the n + 1 places among these.
  const auto rank = static_cast<std::size_t>(std::ceil(kCoverage * static_cast<double>(misses.size() + 1)));
  return {.coefficients = solve(observations, nullptr), .spread = misses[std::min(rank, misses.size()) - 1]};
}

}  // namespace gpubench::cards
