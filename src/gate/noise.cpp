#include "gate/noise.hpp"

#include <algorithm>
#include <cmath>

#include "gate/change_points.hpp"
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
constexpr double kSameLevelSigmas = 3;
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
double common_noise(const std::vector<Evidence>& cases) {
  constexpr std::size_t kNeighbours = 8;  // Of each baseline, so that hundreds of them stay cheap.
  std::vector<double> differences;
  std::vector<double> changes;
  for (const Evidence& evidence : cases) {
    const std::vector<RunCost>& runs = evidence.baseline;
    for (std::size_t i = 0; i < runs.size(); ++i) {
      for (std::size_t j = i + 1; j < std::min(runs.size(), i + 1 + kNeighbours); ++j)
        differences.push_back(runs[i].cost - runs[j].cost);
    }
    changes.push_back(evidence.current.front().cost - runs.front().cost);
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

// Learnt noise is itself uncertain, so z becomes Student's t. With very few runs that would excuse any slowdown.
double allowing_for_few_runs(double z, const std::vector<Evidence>& cases) {
  constexpr double kFewestDegrees = 20;
  double degrees = 0;
  for (const Evidence& evidence : cases) degrees += static_cast<double>(evidence.baseline.size() - 1);
  return degrees == 0 ? z : z * (1 + (z * z + 1) / (4 * std::max(degrees, kFewestDegrees)));
}

// What other processes may have cost a run, beyond what they cost the baselines.
double contention_of(const RunCost& run, const std::vector<RunCost>& baseline) {
  const double usual_others = std::ranges::max(baseline, {}, &RunCost::other_processes).other_processes;
  return kCostPerWait * (run.waiting + std::max(0.0, std::log((1.0 + run.other_processes) / (1 + usual_others))));
}

// A neighbour on the same host leaves no trace in a virtual machine, but for a few samples that it spared.
double excuse_of(const RunCost& run, const std::vector<RunCost>& baseline, double threshold) {
  const double scatter = run.cost - run.fast_cost;
  return std::max(contention_of(run, baseline), scatter > threshold / 2 ? kCostPerScatter * scatter : 0);
}

bool is_past_ceiling(const RunCost& run, const std::vector<RunCost>& baseline, double threshold) {
  const double least = std::max(run.fast_cost, run.cost - kCeiling) - contention_of(run, baseline);
  return least > std::ranges::max(baseline, {}, &RunCost::cost).cost + std::max(kCeiling, threshold);
}

Assessment assess_case(const Evidence& evidence, double common, double sigmas) {
  const double threshold = evidence.threshold;
  const std::vector<RunCost> baseline = undisturbed(evidence.baseline, common);
  const RunCost& best = *std::ranges::min_element(evidence.current, {}, &RunCost::cost);
  const double between_runs = std::max(noise_of_case(baseline, common), evidence.least_noise);
  const auto error_of = [&](const std::vector<RunCost>& runs, double RunCost::*side) {
    return std::max(between_runs, mean(runs, side)) / std::sqrt(static_cast<double>(runs.size()));
  };
  const auto noise_of = [&](const std::vector<RunCost>& runs) {
    return std::hypot(error_of(baseline, &RunCost::error_above), error_of(runs, &RunCost::error_below));
  };
  const auto margin = [&](double noise) { return std::max(threshold + noise, sigmas * noise); };
  const auto is_slower = [&](double change, double fast_cost, double noise) {
    return change > margin(noise) && fast_cost - mean(baseline, &RunCost::fast_cost) > threshold;
  };

  Assessment result{.baseline_cost = mean(baseline, &RunCost::cost), .noise = noise_of(evidence.current)};
  result.change = best.cost - result.baseline_cost;
  const double hiding_noise =
      std::hypot(error_of(baseline, &RunCost::error_below), error_of(evidence.current, &RunCost::error_above));
  const double hidden = mean(baseline, &RunCost::waiting);  // A baseline that was held up flatters the new run.
  result.contended = std::max(contention_of(best, baseline), hidden) > threshold / 2;
  const double unexcused = result.change - excuse_of(best, baseline, threshold);
  const double fast_cost = std::ranges::min(evidence.current, {}, &RunCost::fast_cost).fast_cost;

  // Many runs show a level that one cannot. This one then has only to be on it, and nearer to it than to the old.
  bool stays_slower = false;
  if (const std::vector<RunCost>& latest = evidence.latest; !latest.empty()) {
    result.latest_change = mean(latest, &RunCost::cost) - result.baseline_cost;
    double level = result.latest_change;
    for (const RunCost& run : latest) level -= excuse_of(run, baseline, threshold) / static_cast<double>(latest.size());
    stays_slower = is_slower(level, mean(latest, &RunCost::fast_cost), noise_of(latest)) &&
                   unexcused > std::max(level / 2, level - kSameLevelSigmas * noise_of({best}));
  }

  using Trend = Assessment::Trend;
  if (is_slower(unexcused, fast_cost, result.noise) || stays_slower || is_past_ceiling(best, baseline, threshold)) {
    result.trend = Trend::slower;
  } else if (result.change + kCostPerWait * hidden < -margin(hiding_noise)) {
    result.trend = Trend::faster;
  } else if (result.change + hidden + (hiding_noise > threshold ? 2 * hiding_noise : 0) > threshold) {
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

double cost_of(const Result& result, const Metric& headline) {
  return (results::is_better_lower(headline) ? 1 : -1) * std::log(results::headline_of(result));
}

RunCost run_of(const Result& result, const Metric& headline) {
  RunCost run{.cost = cost_of(result, headline)};
  run.fast_cost = run.cost;
  if (const auto range = results::repeat_range(result)) {  // How long a command took says nothing about its figure.
    run.fast_cost = results::is_better_lower(headline) ? std::log(range->front()) : -std::log(range->back());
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

std::vector<Assessment> assess(const std::vector<Evidence>& cases) {
  if (cases.empty()) return {};
  const double common = common_noise(cases);
  const double sigmas =
      allowing_for_few_runs(sigmas_for(kFalseAlarmsPerCheck / static_cast<double>(cases.size())), cases);
  std::vector<Assessment> assessments;
  assessments.reserve(cases.size());
  for (const Evidence& evidence : cases) assessments.push_back(assess_case(evidence, common, sigmas));
  return assessments;
}

}  // namespace gpubench::gate
