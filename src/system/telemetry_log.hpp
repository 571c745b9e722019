// Turns a stream of sensor readings into Telemetry, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gpubench/result.hpp"
#include "system/nvml_api.hpp"

namespace gpubench::system {

struct CardReading {
  SensorReading sensors;
  std::optional<nvml::Counter> clock_events;
  std::optional<int> pcie_generation, pcie_width;
};

class TelemetryLog {
 public:
  explicit TelemetryLog(std::size_t max_series) : max_series_(max_series) {}

  void add(const CardReading& reading);
  // Means and extremes are over every reading. The series is thinned evenly, and keeps the first and the last.
  Telemetry summary() const;

 private:
  struct Mean {
    double sum = 0;
    std::int64_t count = 0;
    void add(std::optional<double> value);
    std::optional<double> value() const;
  };
  void note_clock_events(nvml::Counter events);
  void extend_series(const SensorReading& sensors);

  std::size_t max_series_;
  Mean sm_clock_, memory_clock_, power_;
  std::optional<double> hottest_;
  std::optional<int> pcie_generation_, pcie_width_;
  nvml::Counter events_ = 0, previous_events_ = 0;
  std::vector<SensorReading> series_;
  std::optional<SensorReading> last_;  // If the series left it out.
  std::int64_t readings_ = 0, stride_ = 1;
};

}  // namespace gpubench::system
