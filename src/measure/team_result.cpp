#include "measure/team_result.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "results/rates.hpp"
#include "results/statistics.hpp"

namespace gpubench::measure {
namespace {

constexpr double kOutlierShare = 0.9;

// Higher is faster, whichever way the headline points.
double speed_of(const RankResult& rank, const Metric& headline) {
  const double figure = rank.metrics.at(headline);
  return results::is_better_lower(headline) ? 1 / figure : figure;
}

// An older card in a mixed box is slower by design, so each is compared only with its own kind.
void mark_outliers(std::vector<RankResult>& ranks, const Metric& headline) {
  std::map<std::string, std::vector<double>> speeds;
  for (const RankResult& rank : ranks) speeds[rank.name].push_back(speed_of(rank, headline));
  std::map<std::string, double> usual;
  for (const auto& [name, all] : speeds) usual[name] = all.size() == 2 ? std::ranges::max(all) : results::median(all);
  for (RankResult& rank : ranks) rank.outlier = speed_of(rank, headline) < kOutlierShare * usual[rank.name];
}

// One that not all ranks share says whose it is.
std::vector<Warning> merged_warnings(const std::vector<Result>& parts, const std::vector<std::string>& names) {
  std::vector<Warning> warnings;
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    for (const Warning& warning : parts[rank].warnings) {
      const bool common = std::ranges::all_of(
          parts, [&](const Result& part) { return std::ranges::count(part.warnings, warning) > 0; });
      if (!common || rank == 0)
        warnings.emplace_back(common ? warning.text : names[rank] + ": " + warning.text, warning.kind);
    }
  }
  return warnings;
}

std::vector<DroppedPlan> merged_dropped_plans(const std::vector<Result>& parts) {
  std::vector<DroppedPlan> all;
  std::set<std::pair<std::string, std::string>> seen;
  for (const Result& part : parts) {
    for (const DroppedPlan& dropped : part.dropped_plans) {
      if (seen.emplace(dropped.plan.op, dropped.plan.name).second) all.push_back(dropped);
    }
  }
  return all;
}

double share_of_tolerance(const Result& part) {
  const Verification checked = part.verification.value_or(Verification{});
  return checked.tolerance.value_or(0) > 0 ? checked.error.value_or(0) / checked.tolerance.value_or(1) : 0;
}

// Every card draws power for as long as the shared work takes.
void add_up_energy(Metrics& metrics, const std::vector<Result>& parts) {
  Metrics energy;
  for (const Result& part : parts) {
    for (const auto& [key, value] : part.metrics) {
      if (metric::is_energy(key)) energy[key] += value;
    }
  }
  for (const auto& [key, value] : energy) {
    metrics.erase(key);
    const auto has_it = [&name = key](const Result& part) { return part.metrics.contains(name); };
    if (std::ranges::all_of(parts, has_it)) metrics[key] = value;
  }
}

}  // namespace

Result merge_ranks(const std::vector<Result>& parts, const std::vector<std::string>& names, bool shared) {
  std::vector<RankResult> ranks;
  ranks.reserve(parts.size());
  for (const Result& part : parts) ranks.push_back(part.ranks.at(0));
  const Metric& headline = parts.front().headline;
  const bool rated = ranks.front().metrics.contains(headline);
  const auto speed = [&](const RankResult& rank) { return rated ? speed_of(rank, headline) : 0; };
  const auto slowest = std::ranges::min_element(ranks, {}, speed) - ranks.begin();

  Result result = parts[shared ? 0 : slowest];
  if (rated) {
    mark_outliers(ranks, headline);
    result.metrics[metric::slowest_rank] = ranks[slowest].rank;
  }
  if (shared) {
    add_up_energy(result.metrics, parts);
  } else if (rated && !results::is_better_lower(headline)) {
    const auto add = [&](double sum, const RankResult& rank) { return sum + speed(rank); };
    result.metrics[metric::total(headline)] = std::accumulate(ranks.begin(), ranks.end(), 0.0, add);
  }

  const Result& closest = *std::ranges::max_element(parts, {}, share_of_tolerance);
  if (result.verification && closest.verification) {
    result.verification->error = closest.verification->error;
    result.verification->tolerance = closest.verification->tolerance;
  }
  result.device = parts.front().device;
  result.memory_bytes = std::ranges::max_element(parts, {}, &Result::memory_bytes)->memory_bytes;
  result.telemetry.reset();
  result.warnings = merged_warnings(parts, names);
  result.fp16_sums = std::ranges::any_of(parts, &Result::fp16_sums);
  result.dropped_plans = merged_dropped_plans(parts);
  result.ranks = std::move(ranks);
  return result;
}

}  // namespace gpubench::measure
