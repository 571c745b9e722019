// Watches one card from a background thread, for as long as it lives: its temperature always, and all its
// sensors while a recording runs. It belongs in the process that loads the card.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "devices/telemetry_log.hpp"
#include "gpubench/driver.hpp"
#include "gpubench/result.hpp"

namespace gpubench::devices {

struct MonitorOptions {
  std::optional<double> max_temperature_c;  // If absent, the card's slowdown point.
  std::size_t max_series = 120;
  std::chrono::milliseconds period{100};
};

class Monitor {
 public:
  // `now` is also called from the background thread.
  Monitor(std::shared_ptr<const Sensors> sensors, std::function<double()> now, const MonitorOptions& options = {});

  // Each of these takes a reading itself, so even the shortest recording has two.
  void start();
  std::optional<Telemetry> stop();  // Absent if the card gave no reading, or without a start.
  // Takes a reading and gives the recording so far, which goes on.
  std::optional<Telemetry> peek();

  const Sensors& sensors() const { return *sensors_; }

  // Cheap enough for every iteration. Once the limit was reached, it stays true.
  bool overheated() const { return overheated_.load(std::memory_order_relaxed); }
  double hottest_c() const;
  // What was seen, and what to do. Empty unless overheated.
  std::string overheating_report() const;

 private:
  struct Recording {
    TelemetryLog log;
    double started_s = 0;
    std::optional<double> first_energy_j;
    std::optional<int> processes;
    std::optional<std::int64_t> most_host_bytes;
  };
  void watch(const std::stop_token& stop);
  void take_reading();
  void guard(double celsius);

  std::shared_ptr<const Sensors> sensors_;
  std::function<double()> now_;
  MonitorOptions options_;
  std::optional<std::int64_t> first_host_bytes_ = sensors_->host_memory_bytes();
  std::atomic<bool> overheated_ = false;
  mutable std::mutex mutex_;
  double hottest_c_ = 0, limit_c_ = 0;  // Once overheated.
  std::optional<Recording> recording_;
  std::condition_variable_any pause_;
  std::jthread thread_;  // Last, so that it ends before the rest does.
};

}  // namespace gpubench::devices
