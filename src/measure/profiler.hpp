// Where within an iteration the time goes.
#pragma once

#include <vector>

#include "measure/trial.hpp"

namespace gpubench::measure {

// When each routine of one more iteration ended, in seconds from its start.
std::vector<double> record_timeline(const Trial& trial);

// Times every op of an iteration between marks of its own. Entries are in the order that they first ran.
std::vector<ProfileEntry> profile_ops(const Trial& trial, const MeasureHooks& hooks);

}  // namespace gpubench::measure
