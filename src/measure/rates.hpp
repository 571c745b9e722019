// From work and time to the figures of a result.
#pragma once

#include <optional>

#include "measure/consensus.hpp"
#include "measure/measure.hpp"

namespace gpubench {

// What bounds a job's rates.
struct Limits {
  std::optional<Peak> compute, memory;
  double cache_bytes = 0;
  bool fp16_is_storage = false;
};
Limits limits_of(const Job& job, const DeviceInfo& device, const Surroundings& surroundings);
// Those of all the members, added up.
Limits pooled(Limits own, Consensus& consensus);

// Fills metrics, peak and the warnings about them from the time and the result's telemetry. Throws CaseFailed for a
// rate that is out of reach.
void add_rates(Result& result, const Job& job, const Timing& time, const Limits& limits);
// Of throttling, and of other processes on the card.
void warn_of_telemetry(Result& result);

}  // namespace gpubench
