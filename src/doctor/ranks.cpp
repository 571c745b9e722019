#include "doctor/ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "doctor/diagnose.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/teams.hpp"
#include "runner/hide_folders.hpp"
#include "runner/runner.hpp"

namespace gpubench::doctor {
namespace {

// Ids repeat across hosts, so what a rank found is filed under the rank's name, or its host's.
void merge_rank(results::ResultFile& file, const DeviceInfo& device, bool first_on_host, results::ResultFile own) {
  const std::string host = fmt::format("host {}", device.host.value());
  const auto is_card = [&](const std::string& subject) { return device.is_gpu() && subject == device.id; };
  const auto add = [&](auto& all, auto& items) {
    for (auto& item : items) {
      if (!is_card(item.device) && !first_on_host) continue;
      item.device = is_card(item.device) ? results::rank_name(device) : host;
      all.push_back(std::move(item));
    }
  };
  results::Diagnosis& all = file.diagnosis;
  add(all.passed, own.diagnosis.passed);
  add(all.not_checked, own.diagnosis.not_checked);
  add(all.differences, own.diagnosis.differences);
  for (results::Finding& finding : own.diagnosis.findings) {
    finding.device = is_card(finding.device) ? results::rank_name(device) : host;
    const bool known = std::ranges::any_of(all.findings, [&](const results::Finding& other) {
      return other.id == finding.id && other.device == finding.device && other.severity == finding.severity;
    });
    if (!known) all.findings.push_back(std::move(finding));
  }
  for (auto& [subject, facts] : own.diagnosis.facts) {
    const std::string of_host = device.host == 0 ? subject : fmt::format("{} of {}", subject, host);
    all.facts.try_emplace(is_card(subject) ? results::rank_name(device) : of_host, std::move(facts));
  }
  for (Result& result : own.results) runner::set_rank(file.results.emplace_back(std::move(result)), device);
  file.complete = file.complete && own.complete;
}

results::Finding unexamined(const std::string& name, const std::string& why) {
  return {.id = "usable",
          .device = name,
          .severity = results::Severity::fault,
          .summary = "The rank could not be examined",
          .evidence = runner::without_folders(why),
          .cost = "the whole device",
          .cost_percent = 100,
          .remedy = "run `gpubench doctor` on its host, without mpirun"};
}

}  // namespace

process::Reply examine_rank(const Platform& platform, const process::Examine& request) {
  io::set_verbosity(io::Verbosity::quiet);
  try {
    results::ResultFile file = examine(platform, {.devices = {request.devices},
                                                  .probe_cards = request.probe_cards,
                                                  .probe_host = request.probe_host,
                                                  .data_dir = request.data_dir,
                                                  .expected_card = request.expected_card,
                                                  .max_temperature_c = request.max_temperature_c});
    file.diagnosis = diagnose(file);
    return file;
  } catch (const std::exception& error) {
    return process::Unusable{error.what()};
  }
}

// The ranks of a host take turns, or each would slow the others' probes. The first also probes the host.
bool examine_ranks(process::Transport& transport, const Examination& examination,
                   const std::optional<results::ResultFile>& saved, results::ResultFile& file) {
  constexpr double kExamineTimeoutS = 900;
  std::map<int, process::Call> turns;
  std::map<int, int> ranks_on_host;
  for (const DeviceInfo& device : file.devices) {
    const int turn = ranks_on_host[device.host.value()]++;
    turns[turn].ranks.push_back(
        {device.rank.value(), results::rank_name(device),
         process::Examine{device.is_gpu() ? std::vector{device.id} : examination.devices.ids, examination.probe_cards,
                          examination.probe_host && turn == 0, turn == 0 ? examination.data_dir : "",
                          examination.expected_card, examination.max_temperature_c}});
  }
  file.suite = "doctor";
  file.complete = true;
  file.diagnosis.facts["job"].set("ranks", std::ssize(file.devices));
  bool sound = true;
  for (auto& [turn, call] : turns) {
    io::log_info(fmt::format("[{}/{}] examining {}", turn + 1, turns.size(), io::counted(call.ranks.size(), "rank")));
    call.timeout_s = kExamineTimeoutS;
    process::Outcome outcome = process::supervise(transport, std::move(call));
    bool failure_named = false;
    for (process::RankState& state : outcome.ranks) {
      const auto* lost = state.ended_with<process::Failure>();
      if (auto* own = std::get_if<results::ResultFile>(&state.reply.value())) {
        if (saved) own->diagnosis.differences = differences(*own, *saved);
        merge_rank(file, file.devices[state.rank], turn == 0, std::move(*own));
      } else if (lost == nullptr || lost->cause != Cause::none) {
        const std::string& why = lost != nullptr ? lost->why : state.ended_with<process::Unusable>()->why;
        file.diagnosis.findings.push_back(unexamined(state.name, why));
        failure_named = true;
      }
    }
    if (outcome.failure && !failure_named) file.diagnosis.findings.push_back(unexamined("", outcome.failure->why));
    if (!outcome.failure && !outcome.interrupted) continue;
    file.complete = false;
    sound = outcome.interrupted;
    break;
  }
  transport.release();
  std::ranges::stable_sort(file.diagnosis.findings, {}, &results::Finding::severity);
  return sound;
}

}  // namespace gpubench::doctor
