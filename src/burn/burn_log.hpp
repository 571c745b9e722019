// What a burn-in has seen so far on one device, and the result that follows from it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "devices/telemetry_log.hpp"
#include "gpubench/result.hpp"

namespace gpubench::burn {

class BurnLog {
 public:
  static constexpr std::size_t kMaxSeries = 400;

  // `flops` are those of one product.
  BurnLog(double duration_s, double flops);

  // Of one product. The wall clock also sees its comparison.
  struct ProductTime {
    double device_s, wall_s;
  };
  // One batch. `sensors` is the monitor's recording so far, and `product` is absent for the memory test.
  void add(double time_s, const std::optional<Telemetry>& sensors, std::optional<ProductTime> product,
           std::int64_t errors);

  // Sets `work`, `time`, `telemetry`, the rates and the warnings about throttling.
  void fill(Result& result) const;

 private:
  double burst_window_s_, flops_, latest_wall_s_ = 0;
  devices::TelemetryLog series_{kMaxSeries};
  Telemetry sensors_;
  std::vector<SensorReading> burst_;
  std::optional<double> throttled_after_s_;
};

}  // namespace gpubench::burn
