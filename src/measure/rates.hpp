// From work and time to the figures of a result.
#pragma once

#include "measure/measure.hpp"

namespace gpubench {

// Fills metrics, peak and the warnings about them from the result's time and telemetry. Throws CaseFailed for a
// rate that the device cannot reach.
void add_rates(Result& result, const Job& job, const DeviceInfo& device, const Surroundings& surroundings);

}  // namespace gpubench
