#include "devices/telemetry_log.hpp"

#include <algorithm>

namespace gpubench::devices {

void TelemetryLog::Mean::add(std::optional<double> value) {
  if (!value) return;
  sum += *value;
  ++count;
}

std::optional<double> TelemetryLog::Mean::value() const {
  if (count == 0) return std::nullopt;
  return sum / static_cast<double>(count);
}

void TelemetryLog::add(const CardReading& reading) {
  sm_clock_.add(reading.sensors.sm_clock_mhz);
  memory_clock_.add(reading.sensors.memory_clock_mhz);
  power_.add(reading.sensors.power_w);
  hottest_ = std::max(hottest_, reading.sensors.temperature_c);
  pcie_generation_ = std::max(pcie_generation_, reading.pcie_generation);
  pcie_width_ = std::max(pcie_width_, reading.pcie_width);
  if (reading.throttling) note_throttling(*reading.throttling);
  extend_series(reading.sensors);
}

void TelemetryLog::note_throttling(const Throttling& now) {
  throttling_.power_cap |= now.power_cap;
  throttling_.thermal |= now.thermal;
  throttling_.power_brake |= now.power_brake;
  // It flickers when the power state changes, so it takes two readings in a row.
  throttling_.hardware_slowdown |= now.hardware_slowdown && was_slowed_down_;
  was_slowed_down_ = now.hardware_slowdown;
}

void TelemetryLog::extend_series(const SensorReading& sensors) {
  last_ = sensors;
  if (readings_++ % stride_ != 0) return;
  series_.push_back(sensors);
  last_.reset();
  if (series_.size() < max_series_) return;
  if (series_.size() % 2 == 0) last_ = sensors;
  for (std::size_t i = 0; 2 * i < series_.size(); ++i) series_[i] = series_[2 * i];
  series_.resize((series_.size() + 1) / 2);
  stride_ *= 2;
}

Telemetry TelemetryLog::summary() const {
  Telemetry telemetry{.sm_clock_mhz = sm_clock_.value(),
                      .memory_clock_mhz = memory_clock_.value(),
                      .power_w = power_.value(),
                      .temperature_c = hottest_,
                      .pcie_generation = pcie_generation_,
                      .pcie_width = pcie_width_,
                      .series = series_};
  if (last_) telemetry.series.push_back(*last_);
  if (throttling_.power_cap) telemetry.throttling.push_back(Throttle::power_cap);
  if (throttling_.thermal) telemetry.throttling.push_back(Throttle::thermal);
  if (throttling_.power_brake) telemetry.throttling.push_back(Throttle::power_brake);
  if (throttling_.hardware_slowdown) telemetry.throttling.push_back(Throttle::hardware_slowdown);
  return telemetry;
}

}  // namespace gpubench::devices
