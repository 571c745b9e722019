#include "burn/burn_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/units.hpp"
#include "results/statistics.hpp"

namespace gpubench::burn {
namespace {

constexpr double kTera = 1e12;
constexpr double kLongestBurstS = 2;

// Reaching the power limit is what a healthy card does under load, so it has no cause to tell.
std::string throttling_cause(const Telemetry& telemetry) {
  for (const Throttle reason : telemetry.throttling) {
    if (reason == Throttle::thermal) return "it was too hot: check its fans, paste and airflow";
    if (reason == Throttle::power_brake) return "the power supply asked it to: check the supply and its cables";
    if (reason == Throttle::hardware_slowdown) return "check its cooling and its power supply";
  }
  return "";
}

using Points = std::vector<SensorReading>;

void add_median(Metrics& metrics, const std::string& key, const Points& points,
                std::optional<double> SensorReading::*reading) {
  std::vector<double> values;
  for (const SensorReading& point : points) {
    if (const std::optional<double> value = point.*reading) values.push_back(*value);
  }
  if (!values.empty()) metrics[key] = results::median(std::move(values));
}

// What a rate was reached under. The phase runs from `start_s` to the end of its last batch of products.
void add_conditions(Metrics& metrics, const std::string& phase, const Points& points, double start_s) {
  metrics[phase + "_duration_s"] = points.back().time_s - start_s;
  add_median(metrics, phase + "_sm_clock_mhz", points, &SensorReading::sm_clock_mhz);
  add_median(metrics, phase + "_power_w", points, &SensorReading::power_w);
}

}  // namespace

BurnLog::BurnLog(double duration_s, double flops)
    : burst_window_s_(std::min(kLongestBurstS, duration_s / 8)), flops_(flops) {}

void BurnLog::add(double time_s, const std::optional<Telemetry>& sensors, std::optional<ProductTime> product,
                  std::int64_t errors) {
  if (sensors) sensors_ = *sensors;
  SensorReading point = sensors ? sensors->series.back() : SensorReading{};
  point.time_s = time_s;
  point.errors = errors;
  if (product) {
    point.tflops = flops_ / kTera / product->device_s;
    latest_wall_s_ = product->wall_s;
  }
  series_.add({.sensors = point});
  if (point.tflops && (burst_.empty() || time_s <= burst_window_s_)) burst_.push_back(point);
  if (!throttled_after_s_ && !throttling_cause(sensors_).empty()) throttled_after_s_ = time_s;
}

void BurnLog::fill(Result& result) const {
  if (burst_.empty()) return;
  result.telemetry = sensors_;
  result.telemetry->series = series_.summary().series;

  // The sustained rate is that of the second half, by when the card is as warm as it will get.
  Points sustained = result.telemetry->series;
  std::erase_if(sustained, [](const SensorReading& point) { return !point.tflops; });
  const auto half = sustained.begin() + std::ssize(sustained) / 2;
  const double half_time_s = half == sustained.begin() ? 0 : std::prev(half)->time_s;
  sustained.erase(sustained.begin(), half);
  std::vector<double> seconds;
  for (const SensorReading& point : sustained) seconds.push_back(flops_ / kTera / point.tflops.value());
  result.work.flops = flops_;
  result.time = {.median_s = results::median(seconds),
                 .ci95_s = results::median_interval(seconds),
                 .wall_s = latest_wall_s_,
                 .samples_s = seconds};
  result.headline = metric::tflops;
  result.metrics["tflops"] = flops_ / kTera / result.time->median_s;
  add_median(result.metrics, "burst_tflops", burst_, &SensorReading::tflops);
  add_conditions(result.metrics, "burst", burst_, 0);
  add_conditions(result.metrics, "sustained", sustained, half_time_s);
  result.metrics["duration_s"] = result.telemetry->series.back().time_s;
  if (!throttled_after_s_) return;
  result.metrics["throttled_after_s"] = *throttled_after_s_;
  result.warnings.push_back(fmt::format("the card throttled after {}; {}", io::human_seconds(*throttled_after_s_),
                                        throttling_cause(sensors_)));
}

}  // namespace gpubench::burn
