#include "gate/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "gate/acceptance.hpp"
#include "gate/noise.hpp"
#include "results/identity.hpp"
#include "results/other_tools.hpp"

namespace gpubench::gate {
namespace {

// A figure that several devices made can only be compared with one from the same cards.
void add_earlier(Record& record, const results::ResultFile& file, const Measurement& earlier,
                 bool allow_different_card) {
  const auto has_team = [](const Result& result) { return !result.ranks.empty() || results::is_joint(result); };
  const bool under_mpi = file.devices.front().rank || earlier.run.device->rank;
  if (!record.current.empty() && is_ok(earlier.result) && is_ok(record.current.front()) &&
      (under_mpi || has_team(*earlier.result) || has_team(*record.current.front()))) {
    const results::Devices now = results::team_of(file, *record.current.front());
    const results::Devices before = results::team_of(*earlier.run.file, *earlier.result);
    const bool counts = results::is_joint(*earlier.result) || now.size() > 1 || before.size() > 1;
    if (counts && !is_same_team(now, before)) {
      record.other_team = fmt::format("cards: {} -> {}", results::team_name(before), results::team_name(now));
      if (!allow_different_card) return;
    }
  }
  record.earlier.push_back(earlier);
}

void note_acceptance(std::vector<Record>& records, const results::ResultFile& file) {
  const AcceptedCases accepted(file);
  for (Record& record : records) {
    if (record.earlier.empty() || !accepted.includes(record.earlier.back().result->id)) continue;
    std::size_t place = record.earlier.size();
    while (place > 0 && record.earlier[place - 1].run.file == &file) --place;
    record.accepted_status = place;
    if (place < record.earlier.size() && is_ok(record.earlier.back().result)) record.accepted_rate = place;
  }
}

// The first release read less from a log: not always its build or its model's size, nor the cards that it could not
// name. Returns the number of the one current case that the earlier result would be if it had those.
std::optional<std::size_t> successor_of(const Result& earlier, const DeviceInfo& device,
                                        std::span<const Record> current) {
  if (earlier.workload != results::kExternalWorkload || !earlier.params.has("test")) return std::nullopt;
  const std::string identity = results::identity_of(earlier.workload, earlier.params);
  std::vector<std::size_t> found;
  for (std::size_t number = 0; number < current.size(); ++number) {
    const Result& result = *current[number].current.front();
    if (!result.params.has("test") || *result.params.find("test") != *earlier.params.find("test")) continue;
    Params known = result.params;
    for (const std::string_view key : {"version", "params", "size", "cards"}) {
      if (!earlier.params.has(key) && (key != "cards" || device.name == results::kUnnamedGpu)) known.erase(key);
    }
    if (results::identity_of(result.workload, known) == identity) found.push_back(number);
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

void add_records(std::vector<Record>& all, const CardRun& now, const CardRuns& baselines, bool joint,
                 bool allow_different_card) {
  CaseIndex index;
  std::vector<Record> records;
  for (auto& [number, repeats] : index.cases_in(now, joint)) records.push_back({.current = std::move(repeats)});
  const std::size_t current = records.size();
  const results::ResultFile* previous = nullptr;
  for (const CardRun& baseline : baselines) {
    if (std::exchange(previous, baseline.file) == baseline.file && joint) continue;
    const std::map<std::size_t, Repeats> cases = index.cases_in(baseline, joint);
    records.resize(index.size());
    for (const auto& [number, repeats] : cases) {
      std::optional<std::size_t> successor;
      if (number >= current)
        successor = successor_of(*repeats.front(), *baseline.device, std::span(records).first(current));
      Record& record = records[successor && !cases.contains(*successor) ? *successor : number];
      add_earlier(record, *now.file, {baseline, representative(repeats)}, allow_different_card);
    }
    if (!baseline.file->accepted.empty()) note_acceptance(records, *baseline.file);
  }
  for (Record& record : records) {
    if (!record.current.empty() || !record.since_accepted().empty()) all.push_back(std::move(record));
  }
}

}  // namespace

const Result* representative(const Repeats& repeats) {
  if (const auto failed = std::ranges::find(repeats, Status::failed, &Result::status); failed != repeats.end())
    return *failed;
  return *std::ranges::min_element(
      repeats, {}, [](const Result* one) { return is_ok(one) ? cost_of(*one, one->headline) : HUGE_VAL; });
}

std::size_t CaseIndex::number_of(const Result& result) {
  auto& [last, number] = by_id_[result.id];
  if (last == nullptr || last->workload != result.workload || last->params.entries() != result.params.entries()) {
    const bool has_params = !result.params.entries().empty();
    std::string identity = has_params ? results::identity_of(result.workload, result.params) : result.id;
    number = by_identity_.try_emplace(std::move(identity), by_identity_.size()).first->second;
    last = &result;
  }
  return number;
}

std::map<std::size_t, Repeats> CaseIndex::cases_in(const CardRun& run, bool joint) {
  std::map<std::size_t, Repeats> cases;
  for (const Result& result : run.file->results) {
    if ((joint || results::is_listed_under(result, *run.device)) && results::is_joint(result) == joint)
      cases[number_of(result)].push_back(&result);
  }
  return cases;
}

std::vector<Record> records_of(const CardRun& now, const CardRuns& baselines, bool allow_different_card) {
  std::vector<Record> records;
  add_records(records, now, baselines, false, allow_different_card);
  if (now.device == &now.file->devices.front()) add_records(records, now, baselines, true, allow_different_card);
  return records;
}

}  // namespace gpubench::gate
