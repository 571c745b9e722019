#include "gate/history.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "gate/noise.hpp"
#include "gate/records.hpp"
#include "gate/runners.hpp"
#include "io/filter.hpp"

namespace gpubench::gate {
namespace {

constexpr double kFalseStepsPerHistory = 0.002;

// A rate of another kind, or one that other cards made together, is a series of its own.
std::vector<CaseHistory> cases_of(const CardRuns& runs, const io::IdFilter& wanted) {
  CaseIndex index;
  std::map<std::tuple<std::size_t, std::string, std::string>, CaseHistory> series;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const auto& [file, device] = runs[run];
    for (const bool joint : {false, true}) {
      if (joint && device != &file->devices.front()) continue;
      for (const auto& [number, repeats] : index.cases_in(runs[run], joint)) {
        const Result* result = representative(repeats);
        if (!is_ok(result)) continue;
        const std::string team = joint || device->rank ? results::team_name(results::team_of(*file, *result)) : "";
        series[{number, result->headline.key, team}].points.push_back({run, result});
      }
    }
  }
  std::vector<CaseHistory> cases;
  for (auto& [key, one] : series) {
    if (wanted.passes(one.latest().id)) cases.push_back(std::move(one));
  }
  return cases;
}

void describe(CaseHistory& history, Segmentation cut, const CardRuns& runs, double least_percent) {
  const auto percent = [](double cost) { return 100 * std::expm1(cost); };
  history.segments = std::move(cut.segments);
  history.noise_percent = percent(cut.noise);
  double drift = history.segments.back().at(history.points.size() - 1) - history.segments.front().at(0);
  for (const Segment& segment : history.segments) {
    if (segment.step == 0 || percent(std::abs(segment.step)) < least_percent) continue;
    const CaseHistory::Point &before = history.points[segment.begin - 1], &after = history.points[segment.begin];
    std::vector<Change> changes = setup_changes_near(runs, before.run, after.run);
    std::ranges::move(case_changes(*before.result, *after.result), std::back_inserter(changes));
    history.steps.push_back({after.run, percent(segment.step), std::move(changes)});
    drift -= segment.step;
  }
  if (percent(std::abs(drift)) >= std::max(least_percent, 1e-6)) history.drift_percent = percent(drift);
}

}  // namespace

std::vector<CardHistory> history_of(std::vector<const results::ResultFile*> files, const HistoryOptions& options) {
  const io::IdFilter wanted(options.filter);
  std::ranges::stable_sort(files, {}, &results::ResultFile::started);
  CardRuns all;
  for (const results::ResultFile* file : files) {
    for (const DeviceInfo* device : results::subjects_of(*file)) all.push_back({file, device});
  }
  std::vector<CardHistory> cards;
  std::vector<std::vector<double>> costs;
  for (CardRuns& runs : runs_by_card(all)) {
    std::vector<CaseHistory> cases = cases_of(runs, wanted);
    for (const CaseHistory& one : cases) {
      std::vector<double>& series = costs.emplace_back();
      for (const CaseHistory::Point& point : one.points)
        series.push_back(cost_of(*point.result, one.latest().headline));
    }
    if (!cases.empty()) cards.push_back({std::move(runs), std::move(cases)});
  }
  std::vector<Segmentation> cuts = segment(costs, kFalseStepsPerHistory);
  auto cut = cuts.begin();
  for (CardHistory& card : cards) {
    for (CaseHistory& one : card.cases) describe(one, std::move(*cut++), card.runs, options.least_percent);
  }
  return cards;
}

}  // namespace gpubench::gate
