// Metrics that no code declares: the user names those of an `external` command, by `unit` or `metric`, and `better`.
#pragma once

#include <string>
#include <string_view>

#include "gpubench/metrics.hpp"
#include "gpubench/params.hpp"

namespace gpubench::results {

// Sets `metric` to the key that the id has. Throws BadInput.
void settle_metric(Params& params);

// These two are for settled parameters.
Metric user_metric(const Params& params);
// "" unless nothing tells which way is better.
std::string direction_warning(const Params& params);

// Null unless one of gpubench's workloads quotes it.
const Metric* declared_headline(std::string_view key);
// With the unit and the direction that the key spells: "frames_per_s", "ms_per_token", "joules_lower".
Metric metric_from_key(const std::string& key);

}  // namespace gpubench::results
