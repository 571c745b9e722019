#include "gate/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "gate/baselines.hpp"
#include "gate/noise.hpp"
#include "io/filter.hpp"
#include "io/text.hpp"
#include "results/identity.hpp"
#include "results/other_tools.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

using Results = std::vector<const Result*>;

// One case on one device.
struct Record {
  Results current;
  Results earlier;         // One for each baseline that has the case, oldest first.
  std::string other_team;  // Set if a baseline has it from other cards.
};

bool is_ok(const Result* result) { return result->status == Status::ok; }

// A wrong answer counts even if a repeat was right.
const Result* representative(const Results& repeats) {
  if (const auto failed = std::ranges::find(repeats, Status::failed, &Result::status); failed != repeats.end())
    return *failed;
  const auto cost = [](const Result* result) {
    return is_ok(result) ? (results::is_better_lower(result->headline) ? 1 : -1) * results::headline_of(*result)
                         : HUGE_VAL;
  };
  return *std::ranges::min_element(repeats, {}, cost);
}

// A figure that several devices made can only be held against one from the same cards.
void add_earlier(Record& record, const results::ResultFile& file, const results::ResultFile& old, const Result& earlier,
                 const GateOptions& options) {
  if (!record.current.empty() && is_ok(&earlier)) {
    const results::Devices now = results::team_of(file, *record.current.front());
    const results::Devices before = results::team_of(old, earlier);
    const bool counts = results::is_joint(earlier) || now.size() > 1 || before.size() > 1;
    if (counts && is_ok(record.current.front()) && !is_same_team(now, before)) {
      record.other_team = fmt::format("cards: {} -> {}", results::team_name(before), results::team_name(now));
      if (!options.allow_different_card) return;
    }
  }
  record.earlier.push_back(&earlier);
}

// The subject's own cases, or with `joint` those of the whole file: in the order of the run, and then those that only
// baselines have.
std::vector<Record> records_of(const results::ResultFile& file, const DeviceInfo& subject,
                               const std::vector<Baseline>& baselines, bool joint, const GateOptions& options) {
  std::vector<Record> records;
  std::unordered_map<std::string, std::size_t> places;
  const auto repeats_by_place = [&](const results::ResultFile& source, const DeviceInfo& owner) {
    std::map<std::size_t, Results> repeats;
    for (const Result& result : source.results) {
      if (results::is_joint(result) != joint || (!joint && !results::is_listed_under(result, owner))) continue;
      const std::string key =
          result.params.entries().empty() ? result.id : results::identity_of(result.workload, result.params);
      repeats[places.try_emplace(key, places.size()).first->second].push_back(&result);
    }
    records.resize(places.size());
    return repeats;
  };
  for (const auto& [place, repeats] : repeats_by_place(file, subject)) records[place].current = repeats;
  const results::ResultFile* previous = nullptr;
  for (const Baseline& baseline : baselines) {
    if (std::exchange(previous, baseline.file) == baseline.file && joint) continue;
    for (const auto& [place, repeats] : repeats_by_place(*baseline.file, *baseline.device))
      add_earlier(records[place], file, *baseline.file, *representative(repeats), options);
  }
  return records;
}

// Joint cases are judged once, with the first device.
std::vector<Record> all_records_of(const results::ResultFile& file, const DeviceInfo& subject,
                                   const std::vector<Baseline>& baselines, const GateOptions& options) {
  std::vector<Record> records = records_of(file, subject, baselines, false, options);
  if (&subject == &file.devices.front())
    std::ranges::move(records_of(file, subject, baselines, true, options), std::back_inserter(records));
  return records;
}

std::optional<double> limit_of(const Result& result, std::string_view key) {
  const Value* value = result.params.find(key);
  const std::optional<double> limit = value != nullptr ? io::parse_number(to_text(*value)) : std::nullopt;
  return limit > 0 ? limit : std::nullopt;
}

std::vector<RunCost> runs_of(const Results& results, const Metric& metric) {
  std::vector<RunCost> runs;
  for (const Result* result : results) {
    if (is_ok(result) && result->headline == metric) runs.push_back(run_of(*result));
  }
  return runs;
}

// All that the statuses decide. An ok case has no baseline until its speed is judged.
Judgement by_status(const Record& record, const DeviceInfo& device, const GateOptions& options) {
  const Result* result = record.current.empty() ? nullptr : representative(record.current);
  const auto last_ok = std::find_if(record.earlier.rbegin(), record.earlier.rend(), is_ok);
  const bool was_ok = last_ok != record.earlier.rend();
  const Result& named = result != nullptr ? *result : *record.earlier.back();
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
    judgement.metric = (*last_ok)->headline;
    judgement.baseline = results::headline_of(**last_ok);
  }
  if (result == nullptr) {
    judgement.verdict = Verdict::missing;
    return judgement;
  }
  if (result->status == Status::skipped) {
    judgement.verdict = was_ok ? Verdict::newly_skipped : Verdict::still_skipped;
  } else {
    const bool known = !was_ok && !record.earlier.empty() && record.earlier.back()->status == Status::failed;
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
  } else if (std::ranges::none_of(record.earlier, is_ok)) {
    judgement.verdict = Verdict::different_cards;
    judgement.notes.push_back(record.other_team + "; add a baseline for these, or pass --allow-different-card");
  }
}

void apply(const Assessment& assessment, const Record& record, Judgement& judgement) {
  constexpr std::array kVerdicts = {Verdict::ok, Verdict::faster, Verdict::slower, Verdict::too_noisy};  // By Trend.
  judgement.verdict = kVerdicts.at(static_cast<std::size_t>(assessment.trend));
  judgement.baseline = std::exp((results::is_better_lower(judgement.metric) ? 1 : -1) * assessment.baseline_cost);
  judgement.slowdown_percent = 100 * std::expm1(assessment.change);
  judgement.noise_percent = 100 * std::expm1(assessment.noise);
  if (judgement.verdict == Verdict::ok && judgement.result->tool.empty()) return;
  if (assessment.contended)
    judgement.notes.emplace_back("other processes were using the device, in this run or a baseline");
  for (std::string& change : case_changes(*record.earlier.back(), *judgement.result))
    judgement.notes.push_back(std::move(change));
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

  std::vector<std::string> parts;
  if (!judged) parts.emplace_back("no case could be judged");
  for (const auto& [verdict, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  report.summary = fmt::format("{}: {}", report.passed ? "PASSED" : "FAILED", io::joined(parts));
  std::ranges::replace(report.summary, '_', ' ');
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"slower",  "below_floor",     "newly_failed", "newly_skipped",
                                         "missing", "different_cards", "too_noisy",    "faster",
                                         "ok",      "no_baseline",     "still_failed", "still_skipped"};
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
  std::vector<History> histories;
  std::vector<std::pair<std::size_t, Record>> compared;  // For each history, the place of its judgement.
  for (const DeviceInfo* subject : results::subjects_of(file)) {
    const DeviceInfo& device = *subject;
    const std::vector<Baseline> matching = baselines_for(device, baselines, options.allow_different_card);
    for (std::string& change : setup_changes(matching.back(), file, device)) {
      if (std::ranges::count(report.changes, change) == 0) report.changes.push_back(std::move(change));
    }
    for (Record& record : all_records_of(file, device, matching, options)) {
      Judgement judgement = by_status(record, device, options);
      note_team(record, file, options, judgement);
      if (!wanted.passes(judgement.id) || (judgement.verdict == Verdict::missing && !was_run.passes(judgement.id)))
        continue;
      if (judgement.verdict == Verdict::missing && !file.complete)
        judgement.notes.emplace_back("the run did not finish");
      History history{runs_of(record.earlier, judgement.metric), runs_of(record.current, judgement.metric),
                      std::log1p(judgement.threshold_percent / 100)};
      if (judgement.verdict == Verdict::no_baseline && !history.baseline.empty()) {
        histories.push_back(std::move(history));
        compared.emplace_back(report.cases.size(), std::move(record));
      }
      report.cases.push_back(std::move(judgement));
    }
  }
  const std::vector<Assessment> assessments = assess(histories);
  for (std::size_t i = 0; i < compared.size(); ++i)
    apply(assessments[i], compared[i].second, report.cases[compared[i].first]);
  conclude(report, options);
  return report;
}

}  // namespace gpubench::gate
