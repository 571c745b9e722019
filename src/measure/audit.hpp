// The checks that follow the timing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/trial.hpp"
#include "reference/reference.hpp"

namespace gpubench::measure {

// Samples of Job::answers as they stand now, to be had again within what another order of summation changes.
std::vector<reference::Expected> record_answers(const Trial& trial);

// Resets and runs one iteration just as it was timed. Says how its answers differ, or "" if they do not.
std::string repeat_answers(const Trial& trial, const std::vector<reference::Expected>& answers);

// Throws CaseFailed unless every rank holds the same bits in Job::replicated.
void require_equal_replicas(const Trial& trial);

// Throws CaseFailed if `rate` is beyond the peak for certain. Returns a warning if it only may be.
std::optional<std::string> audit_rate(double rate, const Peak& peak, bool may_exceed);

}  // namespace gpubench::measure
