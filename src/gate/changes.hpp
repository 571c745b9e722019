// What differs between two runs of a card, the likeliest cause of a slowdown first.
#pragma once

#include <string>
#include <vector>

#include "gate/baselines.hpp"

namespace gpubench::gate {

struct Change {
  std::string what, before, now;
  int runs_later = 0;  // Than the step that it is named at.

  std::string text() const;  // "driver: 550.54 -> 580.65"
};

std::vector<Change> setup_changes(const CardRun& before, const CardRun& now);
std::vector<Change> case_changes(const Result& before, const Result& now);

// Steps are dated to within a run, so this adds what changed one run earlier or later.
std::vector<Change> setup_changes_near(const CardRuns& runs, std::size_t before, std::size_t now);

}  // namespace gpubench::gate
