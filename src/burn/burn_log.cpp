#include "burn/burn_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/units.hpp"
#include "results/statistics.hpp"

namespace gpubench {
namespace {

constexpr double kTera = 1e12;
constexpr double kLongestBurstS = 2;

// Reaching the power limit is what a healthy card does under load, so it has no cause to tell.
std::string throttling_cause(const Telemetry& telemetry) {
  for (const std::string& reason : telemetry.throttling) {
    if (reason == "thermal") return "it was too hot: check its fans, paste and airflow";
    if (reason == "power_brake") return "the power supply asked it to: check the supply and its cables";
    if (reason == "hardware_slowdown") return "check its cooling and its power supply";
  }
  return "";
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
  if (point.tflops && (burst_tflops_.empty() || time_s <= burst_window_s_)) burst_tflops_.push_back(*point.tflops);
  if (!throttled_after_s_ && !throttling_cause(sensors_).empty()) throttled_after_s_ = time_s;
}

void BurnLog::fill(Result& result) const {
  if (burst_tflops_.empty()) return;
  result.telemetry = sensors_;
  result.telemetry->series = series_.summary().series;

  // The sustained rate is that of the second half, by when the card is as warm as it will get.
  std::vector<double> seconds;
  for (const SensorReading& point : result.telemetry->series) {
    if (point.tflops) seconds.push_back(flops_ / kTera / *point.tflops);
  }
  seconds.erase(seconds.begin(), seconds.begin() + std::ssize(seconds) / 2);
  result.work.flops = flops_;
  result.time = {
      .median_s = median(seconds), .ci95_s = median_interval(seconds), .wall_s = latest_wall_s_, .samples_s = seconds};
  result.headline = "tflops";
  result.metrics["tflops"] = flops_ / kTera / result.time->median_s;
  result.metrics["burst_tflops"] = median(burst_tflops_);
  result.metrics["duration_s"] = result.telemetry->series.back().time_s;
  if (!throttled_after_s_) return;
  result.metrics["throttled_after_s"] = *throttled_after_s_;
  result.warnings.push_back(
      fmt::format("the card throttled after {}; {}", human_seconds(*throttled_after_s_), throttling_cause(sensors_)));
}

}  // namespace gpubench
