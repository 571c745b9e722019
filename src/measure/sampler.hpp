// Warming up and sampling.
#pragma once

#include "measure/trial.hpp"

namespace gpubench::measure {

// Runs every step at least once and for at least `seconds`. Returns about how long an iteration takes.
double warm_up(Trial& trial, double seconds);

struct Sampled {
  Timing slowest;  // Of whichever rank of the team took longest, batch by batch.
  Timing own;
};

// Throws CaseFailed if the device's clock and the host's disagree.
Sampled sample(Trial& trial, double iteration_s, double max_time_s);

// Runs batches like those that were sampled, for as long as `wanted` says.
void keep_busy(Trial& trial, double iteration_s, const std::function<bool()>& wanted);

}  // namespace gpubench::measure
