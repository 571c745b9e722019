// Turns a stream of sensor readings into Telemetry, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "gpubench/driver.hpp"
#include "gpubench/result.hpp"

namespace gpubench::devices {

struct CardReading {
  SensorReading sensors;
  std::optional<Throttling> throttling;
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
  void note_throttling(const Throttling& now);
  void extend_series(const SensorReading& sensors);

  std::size_t max_series_;
  Mean sm_clock_, memory_clock_, power_;
  std::optional<double> hottest_;
  std::optional<int> pcie_generation_, pcie_width_;
  Throttling throttling_;
  bool was_slowed_down_ = false;
  std::vector<SensorReading> series_;
  std::optional<SensorReading> last_;  // If the series left it out.
  std::int64_t readings_ = 0, stride_ = 1;
};

}  // namespace gpubench::devices
