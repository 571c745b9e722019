// Verify, warm up, sample, audit (docs/method.md).
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "gpubench/backend.hpp"
#include "gpubench/result.hpp"
#include "gpubench/workload.hpp"

namespace gpubench::measure {

// What a case is doing. The message of a hang names it.
struct Stage {
  std::string text;        // "verifying"
  bool peer_link = false;  // It tries a link between two cards, so a hang calls for kPeerLinkAdvice.
};
inline constexpr std::string_view kPeerLinkAdvice = "; turn off the IOMMU or ACS, or set NCCL_P2P_DISABLE=1";

// What a measurement takes from the process that runs it. Only `now` is required.
struct MeasureHooks {
  std::function<double()> now;
  // Called after each piece of finished work, which can be thousands of times a second. What it throws passes through.
  std::function<void(const Stage&)> progress;
  // For "memory" or a Job::compute_unit.
  std::function<std::optional<Peak>(std::string_view unit)> peak;
  std::function<void()> start_telemetry;
  std::function<std::optional<Telemetry>()> stop_telemetry;
  bool profile = false;  // Also time each op.
  // As in CompileOptions. While a job is timed, the observer is told of its plan if it has only one.
  std::string excluded_plan;
  PlanObserver plan_observer;

  // If set, all its ranks measure the case together: they agree on skips, failures and iteration counts, the slowest
  // sets each time, and each gets the same result but for `device`, its own telemetry and the profile.
  Team* team = nullptr;
  // For devices that each run the case by themselves, at once. The first is called when this one is ready to sample,
  // and waits for the others. The second is called once it has its samples, and it keeps working while that is true.
  std::function<void()> await_start;
  std::function<bool()> others_sampling;

  CompileOptions compile_options(Team* ranks) const {
    return {.team = ranks, .excluded_plan = excluded_plan, .observer = plan_observer};
  }
};

// Builds the case's job and measures it. Unsupported becomes a skipped result and CaseFailed a failed one;
// DeviceFault passes through.
Result measure(const Case& benchmark, Backend& backend, const MeasureHooks& hooks);

// The same for a job that is already built. The case gives the result's identity and `max_time`.
Result measure(const Case& benchmark, const Job& job, Backend& backend, const MeasureHooks& hooks);

}  // namespace gpubench::measure
