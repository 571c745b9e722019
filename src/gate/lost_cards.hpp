// Cards that a runner's baselines have and a run lacks.
#pragma once

#include <string>
#include <vector>

#include "results/result_file.hpp"

namespace gpubench::gate {

struct LostCard {
  const DeviceInfo* device = nullptr;  // In a baseline.
  bool certain = false;                // If not, another runner of the pool may have made that baseline.
  std::string evidence;
};

// Reads only the file's header, so it can be asked before the run. The baselines are oldest first.
std::vector<LostCard> lost_cards(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines);

// Saved with the run, so that it never passes for a baseline of a runner with fewer cards.
void record_lost_cards(results::ResultFile& file, const std::vector<results::ResultFile>& baselines);

}  // namespace gpubench::gate
