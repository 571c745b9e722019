// The small model behind the estimates: time = a sum of terms, each times a coefficient that is not negative.
#pragma once

#include <string>
#include <vector>

namespace gpubench::cards {

struct Observation {
  std::string group;  // Observations of one group are left out together.
  std::vector<double> terms;
  double rate = 0;
};

struct Fit {
  std::vector<double> coefficients;
  double spread = 1;  // Most groups that were left out came within this factor of their prediction.

  double rate(const std::vector<double>& terms) const;
};

double geometric_mean(const std::vector<double>& values);

// Least squares on the relative error of the time. Needs observations of at least two groups.
Fit fit_times(const std::vector<Observation>& observations);

}  // namespace gpubench::cards
