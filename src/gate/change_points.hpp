// Cuts series into segments that are flat or straight, by PELT: Killick, Fearnhead and Eckley, "Optimal detection of
// changepoints with a linear computational cost", JASA 107 (2012).
#pragma once

#include <cstddef>
#include <vector>

namespace gpubench::gate {

// Of a segment. One at either end of the series may be a point shorter.
inline constexpr std::size_t kShortestSegment = 3;

struct Segment {
  std::size_t begin = 0, end = 0;
  double mean = 0;
  double slope = 0;  // Per point. Zero unless noise cannot explain it.
  double step = 0;   // From the segment before. Zero where only the slope changes.

  std::size_t size() const { return end - begin; }
  double at(std::size_t place) const {
    return mean + slope * (static_cast<double>(place) - static_cast<double>(begin + end - 1) / 2);
  }
};

struct Segmentation {
  std::vector<Segment> segments;  // At least one.
  std::vector<bool> outliers;     // Points far from their neighbours on both sides, which the fit ignores.
  double noise = 0;               // The standard deviation around the fit.
};

// No series is empty. They tell each other's noise, and `false_alarms` is the chance that any flat one is cut.
std::vector<Segmentation> segment(const std::vector<std::vector<double>>& all, double false_alarms);

// The standard deviation of a point, from the differences between neighbours without those of steps and spikes. Jumps
// that are common count as noise.
double noise_between_neighbours(const std::vector<double>& values);

// The z that a normal variable exceeds with this probability.
double sigmas_for(double probability);

}  // namespace gpubench::gate
