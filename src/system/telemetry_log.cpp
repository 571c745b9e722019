#include "system/telemetry_log.hpp"

#include <algorithm>

namespace gpubench::system {
namespace {

constexpr nvml::Counter kThermal = nvml::kEventSoftwareThermal | nvml::kEventHardwareThermal;

}  // namespace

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
  if (reading.clock_events) note_clock_events(*reading.clock_events);
  extend_series(reading.sensors);
}

void TelemetryLog::note_clock_events(nvml::Counter events) {
  // Whatever holds back an idle card costs no work.
  if ((events & nvml::kEventIdle) != 0) events = 0;
  // The general slowdown bit comes with its two named causes, and alone it flickers when the power state changes.
  if ((events & (nvml::kEventHardwareThermal | nvml::kEventPowerBrake)) != 0) events &= ~nvml::kEventHardwareSlowdown;
  events_ |= events & (~nvml::kEventHardwareSlowdown | previous_events_);
  previous_events_ = events;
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
  if ((events_ & nvml::kEventPowerCap) != 0) telemetry.throttling.emplace_back("power_cap");
  if ((events_ & kThermal) != 0) telemetry.throttling.emplace_back("thermal");
  if ((events_ & nvml::kEventPowerBrake) != 0) telemetry.throttling.emplace_back("power_brake");
  if ((events_ & nvml::kEventHardwareSlowdown) != 0) telemetry.throttling.emplace_back("hardware_slowdown");
  return telemetry;
}

}  // namespace gpubench::system
