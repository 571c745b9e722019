// Whether a case got slower, given how much its runs differ anyway (docs/ci.md). All figures here are natural
// logarithms of time, so 0.05 is about 5% and more is worse.
#pragma once

#include <cstdint>
#include <numbers>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::gate {

// A run this far beyond the slowest baseline is slower, whatever the noise.
inline constexpr double kCeiling = std::numbers::ln2;

// Of an ok result. `headline` is that of the case's newest result, which says which way is better.
double cost_of(const Result& result, const Metric& headline);

// One ok result.
struct RunCost {
  double cost = 0;       // At the median.
  double fast_cost = 0;  // At the tenth percentile, which passing disturbances leave alone.
  // The standard error of `cost` that its own samples show, on either side: outliers widen only the slow one.
  double error_below = 0, error_above = 0;
  double waiting = 0;  // How much of `cost` is time that other processes had the processor.
  int other_processes = 0;
};
RunCost run_of(const Result& result, const Metric& headline);

// One case. Only `latest` may be empty.
struct Evidence {
  std::vector<RunCost> baseline;  // The runs of the level that it is held to.
  std::vector<RunCost> current;   // Its first measurement, and any repeats.
  std::vector<RunCost> latest;    // The last baselines, if they seem to be on a slower level.
  double threshold = 0;
  double least_noise = 0;
};

struct Assessment {
  enum class Trend : std::uint8_t { same, faster, slower, unclear };
  Trend trend = Trend::same;
  double baseline_cost = 0;
  double change = 0;  // Of the best current run.
  double noise = 0;   // The standard deviation of `change` when nothing has changed.
  double latest_change = 0;
  bool contended = false;
};

// Cases are assessed together: they tell each other's noise, and each is a chance of a false alarm.
std::vector<Assessment> assess(const std::vector<Evidence>& cases);

}  // namespace gpubench::gate
