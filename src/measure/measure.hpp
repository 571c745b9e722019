// Verify, warm up, sample, audit (docs/method.md).
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "gpubench/backend.hpp"
#include "gpubench/result.hpp"
#include "gpubench/workload.hpp"

namespace gpubench {

// What a measurement takes from the process that runs it. Only `now` is required.
struct Surroundings {
  std::function<double()> now;
  // Called after each piece of finished work, which can be thousands of times a second, with a stage such as
  // "verifying". What it throws passes through.
  std::function<void(std::string_view stage)> progress;
  // For "memory" or a Job::compute_unit.
  std::function<std::optional<Peak>(std::string_view unit)> peak;
  std::function<void()> start_telemetry;
  std::function<std::optional<Telemetry>()> stop_telemetry;
  bool profile = false;  // Also time each op.
};

// Builds the case's job and measures it. Unsupported becomes a skipped result and CaseFailed a failed one;
// DeviceFault passes through.
Result measure(const Case& benchmark, Backend& backend, const Surroundings& surroundings);

// The same for a job that is already built. The case gives the result's identity and `max_time`.
Result measure(const Case& benchmark, const Job& job, Backend& backend, const Surroundings& surroundings);

}  // namespace gpubench
