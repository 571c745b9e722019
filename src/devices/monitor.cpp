#include "devices/monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gpubench::devices {
namespace {

// The energy counter moves in steps of a tenth of a second, which is 1% of this. A shorter span takes the mean of
// the power readings.
constexpr double kShortestEnergySpanS = 10;
// For a card that names no slowdown point. The highest are about this.
constexpr double kFallbackLimitC = 95;

}  // namespace

Monitor::Monitor(std::shared_ptr<const Sensors> sensors, std::function<double()> now, const MonitorOptions& options)
    : sensors_(std::move(sensors)), now_(std::move(now)), options_(options) {
  take_reading();
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Monitor::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!pause_.wait_for(lock, stop, options_.period, [&] { return stop.stop_requested(); })) take_reading();
}

// Healthy cards hold themselves just under the slowdown point: a P100 works at 80 C, and slows down at 82.
void Monitor::guard(double celsius) {
  const double limit_c = options_.max_temperature_c ? *options_.max_temperature_c
                                                    : sensors_->slowdown_temperature_c().value_or(kFallbackLimitC);
  if (celsius < limit_c || celsius <= hottest_c_) return;
  hottest_c_ = celsius;
  limit_c_ = limit_c;
  overheated_ = true;
}

void Monitor::take_reading() {
  const std::optional<double> celsius = sensors_->temperature_c();
  if (celsius) guard(*celsius);
  if (!recording_) return;
  const SensorReading reading{now_() - recording_->started_s, sensors_->sm_clock_mhz(), sensors_->memory_clock_mhz(),
                              sensors_->power_w(), celsius};
  recording_->most_host_bytes = std::max(recording_->most_host_bytes, sensors_->host_memory_bytes());
  recording_->log.add({reading, sensors_->throttling(), sensors_->pcie_generation(), sensors_->pcie_width()});
}

void Monitor::start() {
  const std::scoped_lock lock(mutex_);
  const std::optional<int> processes = sensors_->compute_processes();
  const std::optional<double> energy_j = sensors_->energy_j();
  recording_ = Recording{TelemetryLog(options_.max_series), now_(), energy_j, processes};
  take_reading();
}

std::optional<Telemetry> Monitor::peek() {
  const std::scoped_lock lock(mutex_);
  if (!recording_) return std::nullopt;
  const std::optional<double> energy_j = sensors_->energy_j();
  const double span_s = now_() - recording_->started_s;
  take_reading();

  Telemetry telemetry = recording_->log.summary();
  if (recording_->first_energy_j && energy_j > recording_->first_energy_j && span_s >= kShortestEnergySpanS) {
    telemetry.power_w = (*energy_j - *recording_->first_energy_j) / span_s;
  }
  if (!telemetry.sm_clock_mhz && !telemetry.power_w && !telemetry.temperature_c) return std::nullopt;
  telemetry.power_limit_w = sensors_->power_limit_w();
  if (first_host_bytes_ && recording_->most_host_bytes)
    telemetry.host_memory_bytes = std::max<std::int64_t>(*recording_->most_host_bytes - *first_host_bytes_, 0);
  // By count, since a container sees the host's process ids. A list without even ours is one that is hidden.
  recording_->processes = std::max(recording_->processes, sensors_->compute_processes());
  if (recording_->processes > 0) telemetry.other_processes = *recording_->processes - 1;
  return telemetry;
}

std::optional<Telemetry> Monitor::stop() {
  std::optional<Telemetry> telemetry = peek();
  const std::scoped_lock lock(mutex_);
  recording_.reset();
  return telemetry;
}

double Monitor::hottest_c() const {
  const std::scoped_lock lock(mutex_);
  return hottest_c_;
}

std::string Monitor::overheating_report() const {
  if (!overheated()) return "";
  const std::scoped_lock lock(mutex_);
  return fmt::format(
      "poor cooling: the card reached {:g} C and the limit (--max-temp) is {:g} C, so its load was stopped. Check its "
      "fans, dust and airflow; a server card has no fan of its own and needs air forced through it",
      hottest_c_, limit_c_);
}

}  // namespace gpubench::devices
