// Steps and drift in each case of each card, over many runs (docs/ci.md).
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "gate/change_points.hpp"
#include "gate/changes.hpp"

namespace gpubench::gate {

struct HistoryOptions {
  double least_percent = 1;  // A smaller step counts as drift, and a smaller drift as none.
  std::string filter;
};

// Percentages are of the time that the same work takes, so a speed-up is negative.
struct CaseHistory {
  struct Point {
    std::size_t run = 0;  // In CardHistory::runs.
    const Result* result = nullptr;
  };
  struct Step {
    std::size_t run = 0;  // The first on the new level.
    double slowdown_percent = 0;
    std::vector<Change> changes;
  };
  std::vector<Point> points;      // The runs that gave a rate. Not empty.
  std::vector<Segment> segments;  // Of the points' costs.
  std::vector<Step> steps;
  double drift_percent = 0;  // From the first run to the last, without the steps.
  double noise_percent = 0;

  const Result& latest() const { return *points.back().result; }
};

struct CardHistory {
  CardRuns runs;
  std::vector<CaseHistory> cases;
};

// It points into the files, which may come in any order.
std::vector<CardHistory> history_of(std::vector<const results::ResultFile*> files, const HistoryOptions& options = {});

}  // namespace gpubench::gate
