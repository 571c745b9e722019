// What one case gave on one device (docs/results.md). What is not known is absent, never zero.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpubench/errors.hpp"
#include "gpubench/metrics.hpp"
#include "gpubench/params.hpp"
#include "gpubench/plans.hpp"

namespace gpubench {

enum class Status : std::uint8_t { ok, skipped, failed };

// Per iteration, except `parameters`.
struct Work {
  std::optional<double> flops, bytes, examples, tokens, parameters;
};

// Per iteration.
struct Timing {
  double median_s = 0;
  std::optional<std::array<double, 2>> ci95_s;
  double wall_s = 0;
  std::vector<double> samples_s;
};

struct Verification {
  bool passed = false;
  std::optional<double> error, tolerance;  // Of the element that came closest to its tolerance, both relative.
  std::vector<double> losses;
  std::vector<std::int64_t> tokens;
  std::optional<double> loss_scale;
};

struct SensorReading {
  double time_s = 0;  // Since the recording began.
  std::optional<double> sm_clock_mhz, memory_clock_mhz, power_w, temperature_c;
  std::optional<double> tflops;        // Only in a burn-in, as is the next.
  std::optional<std::int64_t> errors;  // Wrong words so far.
};

// `other` is what a later version may write.
enum class Throttle : std::uint8_t { power_cap, thermal, power_brake, hardware_slowdown, other };

// Over the time that a case was sampled. Clocks and power are means, and the temperature is the highest.
struct Telemetry {
  std::optional<double> sm_clock_mhz, memory_clock_mhz, power_w, power_limit_w, temperature_c;
  std::optional<int> pcie_generation, pcie_width, other_processes;
  std::vector<Throttle> throttling;
  std::vector<SensorReading> series;
  std::optional<std::int64_t> host_memory_bytes;  // The most that the card had mapped, beyond that when it was opened.
};

// Where the time of one iteration goes: all the ops with one signature.
struct ProfileEntry {
  std::string kind, op, plan;
  std::int64_t calls = 0;
  double seconds = 0, flops = 0, bytes = 0;  // Summed over the calls.
  std::optional<double> roofline_s;          // The least time that the device's peaks allow.
};

struct Warning {
  enum class Kind : std::uint8_t { other, not_verified, noisy, cpu_wait, throttled, shared_device, cached, spilled };

  Warning(std::string message = "", Kind of = Kind::other) : text(std::move(message)), kind(of) {}
  Warning(const char* message) : text(message) {}
  bool operator==(const Warning&) const = default;

  std::string text;
  Kind kind = Kind::other;
};

inline std::vector<std::string> texts_of(const std::vector<Warning>& warnings) {
  std::vector<std::string> texts;
  for (const Warning& warning : warnings) texts.push_back(warning.text);
  return texts;
}

// One device's part in a case that several ran together.
struct RankResult {
  int rank = 0;  // Its index among the run's devices, which under MPI is the MPI rank.
  std::string device, name;
  std::optional<double> median_s;  // By its own clock.
  Metrics metrics;                 // What it does by itself, where that is known.
  bool outlier = false;            // Well behind the others of its kind.
  std::optional<Telemetry> telemetry;
};

struct Result {
  std::string id, workload, device;
  Params params;
  Status status = Status::failed;
  Cause cause = Cause::none;  // Of a skip or a failure.
  std::string reason;
  Work work;
  std::optional<Timing> time;
  Metric headline;   // The one of `metrics` to quote.
  Metrics metrics;   // Empty unless the status is ok.
  std::string peak;  // The unit that percent_of_peak refers to.
  std::string plan;  // The algorithm that ran, for a case of one op.
  std::optional<std::int64_t> memory_bytes;
  std::optional<Verification> verification;
  std::optional<Telemetry> telemetry;
  std::vector<ProfileEntry> profile;
  std::vector<Warning> warnings;
  std::vector<RankResult> ranks;  // Empty for a case of one device. Else `device` is the first of them.
  std::string tool;               // The other program that gave the figures, which gpubench has then not verified.
  Params conditions;              // What that program says about its run, beyond the params.
  std::vector<DroppedPlan> dropped_plans;
  bool fp16_sums = false;  // A plan that was timed adds up its products in fp16.
  std::string api;         // Through which it ran on a GPU.

  void skip(Cause why, std::string text) { end_early(Status::skipped, why, std::move(text)); }
  void fail(Cause why, std::string text) { end_early(Status::failed, why, std::move(text)); }

 private:
  void end_early(Status how, Cause why, std::string text) {
    status = how;
    cause = why;
    reason = std::move(text);
    time.reset();
    metrics.clear();
    peak.clear();
  }
};

}  // namespace gpubench
