#include "gate/levels.hpp"

#include <algorithm>
#include <cmath>

#include "gate/change_points.hpp"
#include "gate/noise.hpp"

namespace gpubench::gate {
namespace {

// Far more than `history` allows: a false cut only leaves fewer baselines, and a missed one hides a slowdown.
constexpr double kFalseCutsPerCheck = 0.05;
constexpr std::size_t kFewestRuns = 5, kMostRuns = 50;
constexpr std::size_t kFewestRunsForSpikes = 8;
constexpr double kMostDriftInLevel = 0.01;
constexpr double kLoneRunSigmas = 4;

using Places = std::vector<std::size_t>;

// One case, with its runs since the accepted one cut into segments.
class LevelFinder {
 public:
  LevelFinder(const Past& past, const Segmentation& cut) : past_(past), cut_(cut), first_(past.accepted.value_or(0)) {}

  Level level() const {
    const Segment& fastest = *std::ranges::min_element(cut_.segments, {}, [&](const Segment& one) {
      const bool has_lasted = one.begin == 0 || one.size() >= kShortestSegment;
      return has_lasted ? std::min(one.at(one.begin), one.at(one.end - 1)) : HUGE_VAL;
    });
    const double noise = noise_between_neighbours(past_.costs);
    Level level{.reference = runs_at(fastest, fastest.slope > 0), .least_noise = past_.accepted ? noise : 0};
    if (past_.is_series && stands_alone(level.reference, noise)) level.reference = {first_};
    find_slower_runs(level);
    top_up(level.reference);
    return level;
  }

 private:
  double mean_of(const Places& places) const {
    double sum = 0;
    for (const std::size_t place : places) sum += past_.costs[place];
    return sum / static_cast<double>(places.size());
  }

  // As many of a segment's first or last runs as are on one level.
  Places runs_at(const Segment& segment, bool start) const {
    Places places;
    double slowest = -HUGE_VAL;
    const auto outliers = cut_.outliers.begin();
    const std::size_t like_runs = std::count(outliers + segment.begin, outliers + segment.end, false);
    for (std::size_t i = segment.begin; i < segment.end; ++i) {
      const double cost = past_.costs[first_ + i];
      if (like_runs >= kFewestRunsForSpikes && cut_.outliers[i]) continue;
      // Amid much noise, runs that failed the ceiling can be too few for a segment. They must not raise it.
      if (places.size() >= kFewestRuns && cost > slowest + kCeiling) continue;
      slowest = std::max(slowest, cost);
      places.push_back(first_ + i);
    }
    const double fitting = kMostDriftInLevel / std::max(std::abs(segment.slope), kMostDriftInLevel / kMostRuns);
    const auto count = std::min<std::ptrdiff_t>(std::max<long>(std::lround(fitting), kFewestRuns), std::ssize(places));
    return start ? Places(places.begin(), places.begin() + count) : Places(places.end() - count, places.end());
  }

  // The first run is a level by itself if all after it are clearly slower. The first of a day's several baselines
  // may be that of a cold card, so it must be further ahead.
  bool stands_alone(Places others, double noise) const {
    std::erase(others, first_);
    const double margin = (past_.first_has_peers && !past_.accepted ? 2 : 1) * past_.threshold + kLoneRunSigmas * noise;
    return !others.empty() && mean_of(others) > past_.costs[first_] + margin;
  }

  void find_slower_runs(Level& level) const {
    const double limit = mean_of(level.reference) + past_.threshold;
    Places latest = runs_at(cut_.segments.back(), false);
    std::erase_if(latest, [&](std::size_t place) { return place <= level.reference.back(); });
    if (latest.empty() || mean_of(latest) <= limit) return;
    auto since = cut_.segments.rbegin();
    while (since + 1 != cut_.segments.rend() && (since + 1)->at((since + 1)->end - 1) > limit) ++since;
    level.slower = std::move(latest);
    level.slower_since = std::max(first_ + since->begin, level.reference.back() + 1);
    level.crept = since->slope > 0 && since->at(since->begin) <= limit;
  }

  // Just after a run was accepted, the like runs before it steady its level.
  void top_up(Places& reference) const {
    if (reference.front() != first_) return;
    const double level = mean_of(reference);
    for (std::size_t back = 1; back <= std::min(first_, 2 * kFewestRuns) && reference.size() < kFewestRuns; ++back) {
      if (std::abs(past_.costs[first_ - back] - level) <= past_.threshold / 2)
        reference.insert(reference.begin(), first_ - back);
    }
  }

  const Past& past_;
  const Segmentation& cut_;
  std::size_t first_;
};

}  // namespace

std::vector<Level> levels_of(const std::vector<Past>& cases) {
  std::vector<std::vector<double>> series;
  for (const Past& past : cases) series.emplace_back(past.costs.begin() + past.accepted.value_or(0), past.costs.end());
  std::vector<Segmentation> cuts = segment(series, kFalseCutsPerCheck);
  std::vector<Level> levels;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const auto is_small = [&](const Segment& one) { return std::abs(one.step) <= 2 * cases[i].threshold; };
    // The first baselines stay together, unless they are far apart.
    if (!cases[i].is_series || (series[i].size() <= kFewestRuns && std::ranges::all_of(cuts[i].segments, is_small)))
      cuts[i] = {.segments = {{.end = series[i].size()}}, .outliers = std::vector<bool>(series[i].size())};
    levels.push_back(LevelFinder(cases[i], cuts[i]).level());
  }
  return levels;
}

}  // namespace gpubench::gate
