#include "results/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "results/other_tools.hpp"

namespace gpubench::results {
namespace {

bool is_a_time(std::string_view metric) {
  return metric.ends_with("_ns") || metric.ends_with("_us") || metric.ends_with("_ms") || metric.ends_with("time_s");
}

}  // namespace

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

bool is_better_lower(std::string_view metric) { return is_a_time(metric) || metric.ends_with("_lower"); }

std::string unit_of(std::string_view metric) {
  if (metric.ends_with("_lower") || metric.ends_with("_higher")) metric = metric.substr(0, metric.rfind('_'));
  if (metric == "gflops") return "GFLOP/s";
  if (metric == "tops") return "TOP/s";
  if (metric == "mib_per_s") return "MiB/s";
  if (metric.ends_with("tflops")) return "TFLOP/s";
  if (metric.ends_with("gbps")) return "GB/s";
  if (is_a_time(metric)) return std::string(metric.substr(metric.rfind('_') + 1));
  constexpr std::string_view kPer = "_per_";
  const std::size_t at = metric.rfind(kPer);
  std::string unit = at == std::string_view::npos
                         ? std::string(metric)
                         : fmt::format("{}/{}", metric.substr(0, at), metric.substr(at + kPer.size()));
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

}  // namespace gpubench::results
