// From work and time to the figures of a result.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "measure/consensus.hpp"
#include "measure/measure.hpp"

namespace gpubench::measure {

// What the chosen plans compute with, which may be faster than the job's type.
struct Arithmetic {
  std::map<std::string, double> flops_by_unit;  // Of one iteration. Units are named as in Job::compute_unit.
  bool fp16_sums = false;
  bool skips_multiplications = false;  // A Winograd or FFT convolution does.
};
Arithmetic arithmetic_of(const Job& job, Program& program);

// What bounds a job's rates.
struct Limits {
  std::optional<Peak> compute, memory;
  double cache_bytes = 0;
  bool fp16_is_storage = false;
  bool may_exceed_compute = false;
};
// The rated compute peak is that of the unit that does most of the work, and its ceiling that of the fastest in use.
Limits limits_of(const Job& job, const Arithmetic& arithmetic, const DeviceInfo& device, const MeasureHooks& hooks);
// Those of all the ranks, added up.
Limits pooled(Limits own, Consensus& consensus);

// Fills metrics, peak and the warnings about them from the time and the result's telemetry. Throws CaseFailed for a
// rate that is out of reach.
void add_rates(Result& result, const Job& job, const Timing& time, const Limits& limits);
void warn_of_spread(Result& result, const Timing& time);
// Of throttling, and of other processes on the card.
void warn_of_telemetry(Result& result);

}  // namespace gpubench::measure
