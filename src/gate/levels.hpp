// Which of a case's earlier runs it is judged by: those of the fastest level that it has held since it was accepted.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace gpubench::gate {

struct Past {
  std::vector<double> costs;  // As in RunCost, oldest first. Not empty.
  std::optional<std::size_t> accepted;
  double threshold = 0;
  bool is_series = true;         // False for several cards of one run, whose order means nothing.
  bool first_has_peers = false;  // The second run is of the same day, as with --repeat.
};

// All are places in Past::costs.
struct Level {
  std::vector<std::size_t> reference;
  double least_noise = 0;  // What the runs before an accepted one showed.

  // Empty unless the latest runs are over the threshold.
  std::vector<std::size_t> slower;
  std::size_t slower_since = 0;
  bool crept = false;
};

std::vector<Level> levels_of(const std::vector<Past>& cases);

}  // namespace gpubench::gate
