// A result's headline figure, and how figures are written.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "gpubench/result.hpp"

namespace gpubench::results {

// Both are for a result whose status is ok.
double headline_of(const Result& result);
// The 95% interval of the time, as the headline's low and high. Without an interval, both are the headline.
std::array<double, 2> headline_range(const Result& result);

// For a key of Result::metrics.
bool is_better_lower(std::string_view metric);
std::string unit_of(std::string_view metric);  // "TFLOP/s", "tokens/s", "ms"

// Three significant digits, or the whole number: "0.0123", "54.7", "1007".
std::string rate_text(double value);

}  // namespace gpubench::results
