#include "gate/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "gate/changes.hpp"
#include "gate/levels.hpp"
#include "gate/lost_cards.hpp"
#include "gate/noise.hpp"
#include "gate/records.hpp"
#include "gate/runners.hpp"
#include "io/filter.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

// A case whose speed is judged.
struct Comparison {
  std::size_t judgement = 0;  // Its place in the report.
  Record record;
  std::vector<Measurement> rates;  // The earlier ones with a rate of the same kind.
};

bool has_rate(const Measurement& one) { return is_ok(one.result); }

std::optional<double> limit_of(const Result& result, std::string_view key) {
  const Value* value = result.params.find(key);
  const std::optional<double> limit = value != nullptr ? io::parse_number(to_text(*value)) : std::nullopt;
  return limit > 0 ? limit : std::nullopt;
}

Past keep_rates(Comparison& comparison, const Judgement& judgement) {
  const Record& record = comparison.record;
  Past past{.threshold = std::log1p(judgement.threshold_percent / 100)};
  for (std::size_t i = 0; i < record.earlier.size(); ++i) {
    const Measurement& earlier = record.earlier[i];
    if (!is_ok(earlier.result) || earlier.result->headline != judgement.metric) continue;
    if (i == record.accepted_rate) past.accepted = past.costs.size();
    if (!past.costs.empty() && comparison.rates.back().run.file == earlier.run.file) past.is_series = false;
    comparison.rates.push_back(earlier);
    past.costs.push_back(cost_of(*earlier.result, judgement.metric));
  }
  const std::vector<Measurement>& rates = comparison.rates;
  past.first_has_peers = rates.size() > 1 && date_of(*rates[0].run.file) == date_of(*rates[1].run.file);
  return past;
}

Evidence evidence_of(const Comparison& comparison, const Past& past, const Level& level, const Metric& metric) {
  Evidence evidence{.threshold = past.threshold, .least_noise = level.least_noise};
  for (const std::size_t run : level.reference)
    evidence.baseline.push_back(run_of(*comparison.rates[run].result, metric));
  for (const std::size_t run : level.slower) evidence.latest.push_back(run_of(*comparison.rates[run].result, metric));
  for (const Result* result : comparison.record.current) {
    if (is_ok(result) && result->headline == metric) evidence.current.push_back(run_of(*result, metric));
  }
  return evidence;
}

// All that the statuses decide. An ok case has no baseline until its speed is judged.
Judgement by_status(const Record& record, const DeviceInfo& device, const GateOptions& options) {
  const Result* result = record.current.empty() ? nullptr : representative(record.current);
  const std::span<const Measurement> earlier = record.since_accepted();
  const auto last_ok = std::find_if(earlier.rbegin(), earlier.rend(), has_rate);
  const bool was_ok = last_ok != earlier.rend();
  const Result& named = result != nullptr ? *result : *earlier.back().result;
  Judgement judgement{.id = named.id,
                      .title = results::case_title(named),
                      .workload = named.workload,
                      .device = result != nullptr && results::is_joint(*result) ? result->device : device.id,
                      .unverified = results::is_unverified(named),
                      .verdict = Verdict::no_baseline,
                      .result = result,
                      .threshold_percent = limit_of(named, "threshold").value_or(options.threshold_percent),
                      .runs = record.current.size(),
                      .baselines = record.earlier.size()};
  if (result != nullptr && is_ok(result)) {
    judgement.metric = result->headline;
    if (!result->tool.empty()) judgement.notes.emplace_back(results::kNotVerified);
    return judgement;
  }
  if (was_ok) {
    judgement.metric = last_ok->result->headline;
    judgement.baseline = results::headline_of(*last_ok->result);
  }
  if (result == nullptr) {
    judgement.verdict = Verdict::missing;
    return judgement;
  }
  if (result->status == Status::skipped) {
    judgement.verdict = was_ok ? Verdict::newly_skipped : Verdict::still_skipped;
  } else {
    const bool known = !was_ok && !earlier.empty() && earlier.back().result->status == Status::failed;
    judgement.verdict = known ? Verdict::still_failed : Verdict::newly_failed;
  }
  if (!result->reason.empty()) judgement.notes.push_back(result->reason);
  return judgement;
}

void note_team(const Record& record, const results::ResultFile& file, const GateOptions& options,
               Judgement& judgement) {
  if (judgement.result == nullptr || !is_ok(judgement.result)) return;
  if (std::string whose = results::whose_figure(file, *judgement.result); !whose.empty())
    judgement.notes.push_back(std::move(whose));
  if (record.other_team.empty()) return;
  if (options.allow_different_card) {
    judgement.notes.push_back(record.other_team);
  } else if (std::ranges::none_of(record.earlier, has_rate)) {
    judgement.verdict = Verdict::different_cards;
    judgement.notes.push_back(record.other_team + "; add a baseline for these, or pass --allow-different-card");
  }
}

void add_once(std::vector<std::string>& lines, std::string line) {
  if (std::ranges::count(lines, line) == 0) lines.push_back(std::move(line));
}

// The newest baseline has the same set-up by now, so what matters is what changed when the level began.
void explain_level(const Comparison& comparison, const Level& level, const Assessment& assessment, Judgement& judgement,
                   std::vector<std::string>& changes) {
  CardRuns runs;
  for (const Measurement& earlier : comparison.rates) runs.push_back(earlier.run);
  judgement.notes.push_back(fmt::format("{} since {}; the last {} took {:.1f}% longer",
                                        level.crept ? "creeping" : "slower", date_of(*runs[level.slower_since].file),
                                        io::counted(level.slower.size(), "run"),
                                        100 * std::expm1(assessment.latest_change)));
  if (level.crept) return;
  for (const Change& change : setup_changes_near(runs, level.slower_since - 1, level.slower_since)) {
    add_once(changes, fmt::format("{}: {} -> {}, on {}", change.what, change.before, change.now,
                                  date_of(*runs[level.slower_since + change.runs_later].file)));
  }
}

void apply(const Assessment& assessment, const Result& baseline, Judgement& judgement) {
  constexpr std::array kVerdicts = {Verdict::ok, Verdict::faster, Verdict::slower, Verdict::too_noisy};  // By Trend.
  judgement.verdict = kVerdicts.at(static_cast<std::size_t>(assessment.trend));
  judgement.baseline = std::exp((results::is_better_lower(judgement.metric) ? 1 : -1) * assessment.baseline_cost);
  judgement.slowdown_percent = 100 * std::expm1(assessment.change);
  judgement.noise_percent = 100 * std::expm1(assessment.noise);
  if (judgement.verdict == Verdict::ok && judgement.result->tool.empty()) return;
  if (assessment.contended)
    judgement.notes.emplace_back("other processes were using the device, in this run or a baseline");
  for (const Change& change : case_changes(baseline, *judgement.result)) judgement.notes.push_back(change.text());
}

void judge_speeds(const std::vector<Comparison>& comparisons, const std::vector<Past>& pasts, GateReport& report) {
  const std::vector<Level> levels = levels_of(pasts);
  std::vector<Evidence> evidence;
  for (std::size_t i = 0; i < comparisons.size(); ++i)
    evidence.push_back(evidence_of(comparisons[i], pasts[i], levels[i], report.cases[comparisons[i].judgement].metric));
  const std::vector<Assessment> assessments = assess(evidence);
  const std::vector<std::string> since_newest = std::exchange(report.changes, {});
  for (std::size_t i = 0; i < comparisons.size(); ++i) {
    Judgement& judgement = report.cases[comparisons[i].judgement];
    if (assessments[i].trend == Assessment::Trend::slower && !levels[i].slower.empty())
      explain_level(comparisons[i], levels[i], assessments[i], judgement, report.changes);
    apply(assessments[i], *comparisons[i].rates[levels[i].reference.back()].result, judgement);
  }
  for (const std::string& change : since_newest) add_once(report.changes, change);
}

Judgement judgement_of(const LostCard& card) {
  const DeviceInfo& device = *card.device;
  const std::string address = device.pci_address.empty() ? device.id : device.pci_address;
  return {.id = "card/" + address,
          .title = fmt::format("{} at {}", device.name, address),
          .workload = "card",
          .device = device.id,
          .verdict = card.certain ? Verdict::lost_card : Verdict::maybe_lost_card,
          .notes = {fmt::format("it was {}; {}", device.id, card.evidence)}};
}

void apply_floor(Judgement& judgement) {
  if (judgement.result == nullptr || !is_ok(judgement.result)) return;
  const std::optional<double> floor = limit_of(*judgement.result, "floor");
  const double value = results::headline_of(*judgement.result);
  if (!floor) return;
  if (results::is_better_lower(judgement.metric) ? value > *floor : value < *floor) {
    judgement.verdict = Verdict::below_floor;
    judgement.notes.insert(judgement.notes.begin(),
                           fmt::format("the suite's floor is {}", results::metric_text(judgement.metric, *floor)));
  } else if (judgement.verdict == Verdict::no_baseline) {
    judgement.verdict = Verdict::ok;
  }
}

void conclude(GateReport& report, const GateOptions& options) {
  std::map<Verdict, std::size_t> counts;
  for (Judgement& judgement : report.cases) {
    apply_floor(judgement);
    judgement.fails =
        judgement.verdict < Verdict::too_noisy || (options.strict && judgement.verdict == Verdict::too_noisy);
    ++counts[judgement.verdict];
  }
  std::ranges::stable_sort(report.cases, {}, &Judgement::verdict);
  const bool judged = std::ranges::any_of(report.cases, [](const Judgement& one) {
    return one.slowdown_percent || one.verdict == Verdict::ok || one.verdict == Verdict::below_floor;
  });
  report.passed = judged && std::ranges::none_of(report.cases, &Judgement::fails);

  report.undecided = judged && std::ranges::all_of(report.cases, [](const Judgement& one) {
                       return one.verdict == Verdict::too_noisy || one.verdict == Verdict::maybe_lost_card ||
                              one.verdict > Verdict::ok;
                     });

  std::vector<std::string> parts;
  if (!judged) parts.emplace_back("no case could be judged");
  for (const auto& [verdict, count] : counts) {
    const bool is_noun = verdict == Verdict::lost_card || verdict == Verdict::maybe_lost_card;
    parts.push_back(is_noun ? io::counted(count, name_of(verdict)) : fmt::format("{} {}", count, name_of(verdict)));
  }
  if (report.undecided && !report.passed) parts.emplace_back("so FAILED under --strict");
  const char* outcome = report.undecided ? "UNDECIDED" : report.passed ? "PASSED" : "FAILED";
  report.summary = fmt::format("{}: {}", outcome, io::joined(parts));
  std::ranges::replace(report.summary, '_', ' ');
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {
      "lost_card", "slower",          "below_floor", "newly_failed", "newly_skipped", "missing",      "different_cards",
      "too_noisy", "maybe_lost_card", "faster",      "ok",           "no_baseline",   "still_failed", "still_skipped"};
  return kNames[static_cast<std::size_t>(verdict)];
}

bool Judgement::is_suspect() const {
  return verdict == Verdict::slower || verdict == Verdict::below_floor ||
         (verdict == Verdict::too_noisy && slowdown_percent > threshold_percent);
}

GateReport check_run(const results::ResultFile& file, const std::vector<results::ResultFile>& baselines,
                     const GateOptions& options) {
  const io::IdFilter wanted(options.filter);
  const io::IdFilter was_run(file.filter);
  GateReport report;
  std::vector<Comparison> comparisons;
  std::vector<Past> pasts;
  for (const DeviceInfo* subject : results::subjects_of(file)) {
    const DeviceInfo& device = *subject;
    const CardRun now{&file, subject};
    const CardRuns nearest = nearest_baselines(baselines_for(device, baselines, options.allow_different_card), now);
    for (const Change& change : setup_changes(nearest.back(), now)) add_once(report.changes, change.text());
    for (Record& record : records_of(now, nearest, options.allow_different_card)) {
      Judgement judgement = by_status(record, device, options);
      note_team(record, file, options, judgement);
      if (!wanted.passes(judgement.id) || (judgement.verdict == Verdict::missing && !was_run.passes(judgement.id)))
        continue;
      if (judgement.verdict == Verdict::missing && !file.complete)
        judgement.notes.emplace_back("the run did not finish");
      if (judgement.verdict == Verdict::no_baseline) {
        Comparison comparison{report.cases.size(), std::move(record)};
        if (Past past = keep_rates(comparison, judgement); !past.costs.empty()) {
          pasts.push_back(std::move(past));
          comparisons.push_back(std::move(comparison));
        }
      }
      report.cases.push_back(std::move(judgement));
    }
  }
  judge_speeds(comparisons, pasts, report);
  for (const LostCard& card : lost_cards(file, baselines)) report.cases.push_back(judgement_of(card));
  conclude(report, options);
  return report;
}

}  // namespace gpubench::gate
