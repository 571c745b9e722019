// Warming up and sampling.
#pragma once

#include "measure/trial.hpp"

namespace gpubench {

// Runs every step at least once and for at least `seconds`. Returns about how long an iteration takes.
double warm_up(Trial& trial, double seconds);

// Throws CaseFailed if the device's clock and the host's disagree.
Timing sample(Trial& trial, double iteration_s, double max_time_s);

}  // namespace gpubench
