// Summaries of samples that assume nothing about their distribution.
#pragma once

#include <array>
#include <optional>
#include <vector>

namespace gpubench::results {

// Interpolates between neighbours; `fraction` is 0 to 1. Throws std::invalid_argument for no samples.
double quantile(std::vector<double> samples, double fraction);
inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

// Two of the samples between which the true median lies with at least 95% confidence. That takes six samples.
std::optional<std::array<double, 2>> median_interval(std::vector<double> samples);

}  // namespace gpubench::results
