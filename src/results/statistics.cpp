#include "results/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace gpubench::results {

double quantile(std::vector<double> samples, double fraction) {
  if (samples.empty()) throw std::invalid_argument("no samples");
  const double place = fraction * static_cast<double>(samples.size() - 1);
  const auto below = samples.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(samples, below);
  const double above = below + 1 == samples.end() ? *below : *std::min_element(below + 1, samples.end());
  return std::lerp(*below, above, place - std::floor(place));
}

std::optional<std::array<double, 2>> median_interval(std::vector<double> samples) {
  // The number of samples below the median is binomial. Leave out as many at each end as 2.5% allows.
  const auto count = static_cast<double>(samples.size());
  std::size_t rank = 0;
  for (double tail = 0;; ++rank) {
    const auto below = static_cast<double>(rank);
    tail += std::exp(std::lgamma(count + 1) - std::lgamma(below + 1) - std::lgamma(count - below + 1) -
                     count * std::log(2.0));
    if (tail > 0.025) break;
  }
  if (rank == 0) return std::nullopt;
  std::ranges::sort(samples);
  return std::array{samples[rank - 1], samples[samples.size() - rank]};
}

}  // namespace gpubench::results
