#include "results/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/other_tools.hpp"

namespace gpubench::results {

double headline_of(const Result& result) { return result.metrics.at(result.headline); }

std::array<double, 2> headline_range(const Result& result) {
  const double value = headline_of(result);
  if (const auto range = repeat_range(result)) return *range;
  if (!result.time || !result.time->ci95_s) return {value, value};
  const double quickest = std::min(result.time->ci95_s->front() / result.time->median_s, 1.0);
  const double slowest = std::max(result.time->ci95_s->back() / result.time->median_s, 1.0);
  if (is_better_lower(result.headline)) return {value * quickest, value * slowest};
  return {value / slowest, value / quickest};
}

std::string rate_text(double value) {
  const double size = std::abs(value);
  if (!(size >= 1e-6 && size < 1e15)) return fmt::format("{:.3g}", value);
  // 9.996 rounds to 10.0, which has a digit more before the point.
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(size / 0.9995)));
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
}

}  // namespace gpubench::results
