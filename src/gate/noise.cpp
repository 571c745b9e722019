#include "gate/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/statistics.hpp"

namespace gpubench::gate {
namespace {

constexpr double kFalseAlarmsPerCheck = 0.004;
constexpr double kFastQuantile = 0.1;
constexpr double kSigmasPerMedianSize = 1.4826;  // Of a normal variable around zero.
constexpr double kSigmasOf95Percent = 1.96;
constexpr double kOutlierSigmas = 4;
// Being held up costs more than the wait itself: the other threads wait at the next barrier, and caches go cold.
constexpr double kCostPerWait = 2;
constexpr double kCostPerScatter = 3;

// With one baseline, only the scatter of the changes tells the noise. That is a rough figure, so it is taken
// generously, and real changes scatter too, so it is capped.
constexpr std::size_t kFewestCasesForScatter = 10;
constexpr double kScatterMargin = 1.5;
constexpr double kMostNoiseFromScatter = 0.02;

double mean(const std::vector<RunCost>& runs, double RunCost::*field) {
  double sum = 0;
  for (const RunCost& run : runs) sum += run.*field;
  return sum / static_cast<double>(runs.size());
}

double deviation(const std::vector<RunCost>& runs) {
  const double centre = mean(runs, &RunCost::cost);
  double squares = 0;
  for (const RunCost& run : runs) squares += (run.cost - centre) * (run.cost - centre);
  return runs.size() < 2 ? 0 : std::sqrt(squares / static_cast<double>(runs.size() - 1));
}

// The standard deviation of one run, from differences between two. Outliers are left out.
double noise_from_differences(std::vector<double> differences) {
  for (double& difference : differences) difference = std::abs(difference);
  const double limit = 3.5 * kSigmasPerMedianSize * results::median(differences);
  std::erase_if(differences, [&](double difference) { return difference > limit; });
  double squares = 0;
  for (const double difference : differences) squares += difference * difference;
  return std::sqrt(squares / static_cast<double>(differences.size()) / 2);
}

// Between the runs of a typical case.
double common_noise(const std::vector<History>& histories) {
  constexpr std::size_t kNeighbours = 8;  // Of each baseline, so that hundreds of them stay cheap.
  std::vector<double> differences;
  std::vector<double> changes;
  for (const History& history : histories) {
    const std::vector<RunCost>& runs = history.baseline;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      for (std::size_t j = i + 1; j < std::min(runs.size(), i + 1 + kNeighbours); ++j)
        differences.push_back(runs[i].cost - runs[j].cost);
    }
    changes.push_back(history.current.front().cost - runs.front().cost);
  }
  if (!differences.empty()) return noise_from_differences(std::move(differences));
  if (changes.size() < kFewestCasesForScatter) return 0;
  const double typical = results::median(changes);
  for (double& change : changes) change -= typical;
  return std::min(kScatterMargin * noise_from_differences(std::move(changes)), kMostNoiseFromScatter);
}

// Something may have disturbed a few baselines, which would hide a slowdown. At most a third are left out.
std::vector<RunCost> undisturbed(std::vector<RunCost> runs, double noise) {
  std::ranges::sort(runs, {}, &RunCost::cost);
  std::vector<RunCost> kept(runs.begin(), runs.end() - std::ssize(runs) / 3);
  while (kept.size() < runs.size()) {
    const RunCost& next = runs[kept.size()];
    if (next.cost > mean(kept, &RunCost::cost) + kOutlierSigmas * std::max(noise, deviation(kept))) break;
    kept.push_back(next);
  }
  return kept;
}

// A few runs say little, so a case has the common noise unless its own is larger than chance explains.
double noise_of_case(const std::vector<RunCost>& runs, double common) {
  if (runs.size() < 2) return common;
  const double own = deviation(runs);
  return own > common * (1 + 2.5 / std::sqrt(static_cast<double>(runs.size() - 1))) ? own : common;
}

// The z that a normal variable exceeds with this probability.
double sigmas_for(double probability) {
  double z = 0;
  while (std::erfc(z / std::numbers::sqrt2) / 2 > probability) z += 0.01;
  return z;
}

// Learnt noise is itself uncertain, so z becomes Student's t. With very few runs that would excuse any slowdown.
double allowing_for_few_runs(double z, const std::vector<History>& histories) {
  constexpr double kFewestDegrees = 20;
  double degrees = 0;
  for (const History& history : histories) degrees += static_cast<double>(history.baseline.size() - 1);
  return degrees == 0 ? z : z * (1 + (z * z + 1) / (4 * std::max(degrees, kFewestDegrees)));
}

Assessment assess_case(const History& history, double common, double sigmas) {
  const std::vector<RunCost> baseline = undisturbed(history.baseline, common);
  const RunCost& best = *std::ranges::min_element(history.current, {}, &RunCost::cost);
  const double between_runs = noise_of_case(baseline, common);
  const auto error_of = [&](const std::vector<RunCost>& runs, double RunCost::*side) {
    return std::max(between_runs, mean(runs, side)) / std::sqrt(static_cast<double>(runs.size()));
  };
  const double usual_others = std::ranges::max(baseline, {}, &RunCost::other_processes).other_processes;
  const double sharing = std::max(0.0, std::log((1.0 + best.other_processes) / (1 + usual_others)));
  const double contention = kCostPerWait * (best.waiting + sharing);

  Assessment result{
      .baseline_cost = mean(baseline, &RunCost::cost),
      .noise = std::hypot(error_of(baseline, &RunCost::error_above), error_of(history.current, &RunCost::error_below))};
  const double hiding_noise =
      std::hypot(error_of(baseline, &RunCost::error_below), error_of(history.current, &RunCost::error_above));
  result.change = best.cost - result.baseline_cost;
  const double fast_change =
      std::ranges::min(history.current, {}, &RunCost::fast_cost).fast_cost - mean(baseline, &RunCost::fast_cost);
  const auto margin = [&](double noise) { return std::max(history.threshold + noise, sigmas * noise); };
  const double hidden = mean(baseline, &RunCost::waiting);  // A baseline that was held up flatters the new run.
  result.contended = std::max(contention, hidden) > history.threshold / 2;

  // A neighbour on the same host leaves no trace in a virtual machine, but for a few samples that it spared.
  const double scatter = best.cost - best.fast_cost;
  const double unseen = scatter > history.threshold / 2 ? kCostPerScatter * scatter : 0;

  using Trend = Assessment::Trend;
  if (result.change > margin(result.noise) + std::max(contention, unseen) && fast_change > history.threshold) {
    result.trend = Trend::slower;
  } else if (result.change + kCostPerWait * hidden < -margin(hiding_noise)) {
    result.trend = Trend::faster;
  } else if (result.change + hidden + (hiding_noise > history.threshold ? 2 * hiding_noise : 0) > history.threshold) {
    result.trend = Trend::unclear;
  }
  return result;
}

void add_spread(RunCost& run, const Timing& time) {
  if (const std::vector<double>& samples = time.samples_s; !samples.empty()) {
    run.fast_cost += std::log(results::quantile(samples, kFastQuantile) / results::median(samples));
    run.error_below = run.error_above = std::log(std::ranges::max(samples) / std::ranges::min(samples)) / 2;
  }
  if (const auto& interval = time.ci95_s) {
    run.error_below = std::log(time.median_s / interval->front()) / kSigmasOf95Percent;
    run.error_above = std::log(interval->back() / time.median_s) / kSigmasOf95Percent;
  }
}

}  // namespace

RunCost run_of(const Result& result) {
  RunCost run{.cost = (results::is_better_lower(result.headline) ? 1 : -1) * std::log(results::headline_of(result))};
  run.fast_cost = run.cost;
  if (const auto range = results::repeat_range(result)) {  // How long a command took says nothing about its figure.
    run.fast_cost = results::is_better_lower(result.headline) ? std::log(range->front()) : -std::log(range->back());
    run.error_below = run.error_above = std::log(range->back() / range->front()) / 2;
  } else if (result.time) {
    add_spread(run, *result.time);
  }
  if (const auto wait = result.metrics.find(metric::cpu_wait_percent); wait != result.metrics.end()) {
    run.waiting = -std::log(1 - std::clamp(wait->second / 100, 0.0, 0.999));
  }
  if (result.telemetry) run.other_processes = result.telemetry->other_processes.value_or(0);
  return run;
}

std::vector<Assessment> assess(const std::vector<History>& histories) {
  if (histories.empty()) return {};
  const double common = common_noise(histories);
  const double sigmas =
      allowing_for_few_runs(sigmas_for(kFalseAlarmsPerCheck / static_cast<double>(histories.size())), histories);
  std::vector<Assessment> assessments;
  assessments.reserve(histories.size());
  for (const History& history : histories) assessments.push_back(assess_case(history, common, sigmas));
  return assessments;
}

}  // namespace gpubench::gate
