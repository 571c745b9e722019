#include "results/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gpubench {

double headline_of(const Result& result) { return result.metrics.at(result.headline); }

std::array<double, 2> headline_range(const Result& result) {
  const double value = headline_of(result);
  if (!result.time || !result.time->ci95_s) return {value, value};
  const double quickest = std::min(result.time->ci95_s->front() / result.time->median_s, 1.0);
  const double slowest = std::max(result.time->ci95_s->back() / result.time->median_s, 1.0);
  if (is_better_lower(result.headline)) return {value * quickest, value * slowest};
  return {value / slowest, value / quickest};
}

bool is_better_lower(std::string_view metric) {
  return metric.ends_with("_ns") || metric.ends_with("_us") || metric.ends_with("_ms");
}

std::string unit_of(std::string_view metric) {
  if (metric.ends_with("tflops")) return "TFLOP/s";
  if (metric.ends_with("gbps")) return "GB/s";
  if (is_better_lower(metric)) return std::string(metric.substr(metric.size() - 2));
  constexpr std::string_view kRate = "_per_s";
  std::string unit(metric);
  if (metric.ends_with(kRate)) unit.replace(unit.size() - kRate.size(), kRate.size(), "/s");
  std::ranges::replace(unit, '_', ' ');
  return unit;
}

std::string rate_text(double value) {
  const double size = std::abs(value);
  if (!(size >= 1e-6 && size < 1e15)) return fmt::format("{:.3g}", value);
  // 9.996 rounds to 10.0, which has a digit more before the point.
  const int decimals = 2 - static_cast<int>(std::floor(std::log10(size / 0.9995)));
  return fmt::format("{:.{}f}", value, std::max(decimals, 0));
}

}  // namespace gpubench
