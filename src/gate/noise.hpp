// Whether a case got slower, given how much its runs differ anyway (docs/ci.md). All figures here are natural
// logarithms of time, so 0.05 is about 5% and more is worse.
#pragma once

#include <cstdint>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::gate {

// One ok result.
struct RunCost {
  double cost = 0;       // At the median.
  double fast_cost = 0;  // At the tenth percentile, which passing disturbances leave alone.
  // The standard error of `cost` that its own samples show, on either side: outliers widen only the slow one.
  double error_below = 0, error_above = 0;
  double waiting = 0;  // How much of `cost` is time that other processes had the processor.
  int other_processes = 0;
};
RunCost run_of(const Result& result);

// One case. Neither list is empty.
struct History {
  std::vector<RunCost> baseline;  // One for each baseline.
  std::vector<RunCost> current;   // Its first measurement, and any repeats.
  double threshold = 0;
};

struct Assessment {
  enum class Trend : std::uint8_t { same, faster, slower, unclear };
  Trend trend = Trend::same;
  double baseline_cost = 0;
  double change = 0;  // Of the best current run.
  double noise = 0;   // The standard deviation of `change` when nothing has changed.
  bool contended = false;
};

// Cases are assessed together: they tell each other's noise, and each is a chance of a false alarm.
std::vector<Assessment> assess(const std::vector<History>& histories);

}  // namespace gpubench::gate
