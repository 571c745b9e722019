// A result's headline figure, and how figures are written.
#pragma once

#include <array>
#include <string>

#include "gpubench/result.hpp"

namespace gpubench::results {

// Both are for a result whose status is ok.
double headline_of(const Result& result);
// The 95% interval of the time, as the headline's low and high. Without an interval, both are the headline.
std::array<double, 2> headline_range(const Result& result);

inline bool is_better_lower(const Metric& metric) { return metric.better == Better::lower; }

// Three significant digits, or the whole number: "0.0123", "54.7", "1007".
std::string rate_text(double value);

}  // namespace gpubench::results
