#include "runner/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "burn/burn.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"
#include "runner/case_server.hpp"
#include "runner/external.hpp"
#include "runner/hide_folders.hpp"

namespace gpubench::runner {
namespace {

using process::Failure;
using process::Finished;
using process::RankState;

// If the worker had named a plan.
std::optional<DroppedPlan> culprit_of(const RankState& state) {
  if (!state.plan) return std::nullopt;
  if (const auto* finished = state.ended_with<Finished>())
    return DroppedPlan{*state.plan, DroppedPlan::Cause::fault, state.during(finished->result.reason)};
  const auto* lost = state.ended_with<Failure>();
  if (lost == nullptr || state.waiting || (lost->cause != Cause::fault && lost->cause != Cause::timeout))
    return std::nullopt;
  return DroppedPlan{*state.plan, lost->cause == Cause::fault ? DroppedPlan::Cause::fault : DroppedPlan::Cause::hang,
                     state.during(lost->why)};
}

}  // namespace

Runner::Runner(process::Transport& transport, const std::vector<DeviceInfo>& devices, RunOptions options)
    : transport_(transport), options_(std::move(options)) {
  for (const DeviceInfo& device : devices) ranks_.push_back({device});
}

std::vector<DeviceInfo> Runner::usable_devices() const {
  std::vector<DeviceInfo> usable;
  for (const Rank& rank : ranks_) {
    if (rank.was_opened || !rank.given_up) usable.push_back(rank.device);
  }
  return usable;
}

// Its result is filed under the card, as a measurement of that card's host.
bool Runner::on_host(const Task& task) const {
  return device(task.ranks.front()).is_gpu() && find_workload(task.benchmark.workload)->on_host;
}

// Returns what broke the job meanwhile.
std::optional<Failure> Runner::open(const Task& task) {
  const Workload::Kind kind = kind_of(task.benchmark);
  std::vector<int> wanted(ranks_.size());
  std::iota(wanted.begin(), wanted.end(), 0);
  if (transport_.can_restart()) {
    wanted = kind == Workload::Kind::command || on_host(task) ? std::vector<int>() : task.ranks;
    // Workers stay only while the same devices work, as they hold memory for their connections and on their peers.
    if (wanted != open_ranks_ || wanted.empty()) release();
  }
  open_ranks_ = wanted;

  process::Call call{.timeout_s = process::kOpenTimeoutS};
  for (const int rank : wanted) {
    if (transport_.started(rank) || ranks_[rank].given_up) continue;
    const DeviceInfo& opened = device(rank);
    const auto on_its_host = [&](const Rank& other) { return other.device.host == opened.host; };
    const int sharers = opened.host ? static_cast<int>(std::ranges::count_if(ranks_, on_its_host)) : 1;
    call.ranks.push_back({rank, results::rank_name(opened),
                          process::Open{opened, options_.max_temperature_c, sharers, kind == Workload::Kind::loop}});
  }
  const process::Outcome outcome = process::supervise(transport_, std::move(call));
  if (outcome.interrupted) throw io::Interrupted();
  if (outcome.failure) return outcome.failure;
  for (const RankState& state : outcome.ranks) {
    Rank& rank = ranks_[state.rank];
    if (const auto* opened = state.ended_with<process::Opened>()) {
      if (!std::exchange(rank.was_opened, true) && rank.device.is_gpu() && !rank.device.software &&
          !opened->has_temperature)
        io::log_warning(state.name + ": its temperature cannot be read, so --max-temp cannot guard it");
    } else {
      const auto* lost = state.ended_with<Failure>();
      note_unopened(rank,
                    lost != nullptr ? "while opening it, " + lost->why : state.ended_with<process::Unusable>()->why);
    }
  }
  return std::nullopt;
}

void Runner::note_unopened(Rank& rank, const std::string& why) {
  rank.given_up = {Cause::fault,
                   fmt::format("the device could not be opened{}: {}", rank.was_opened ? " again" : "", why)};
  if (rank.was_opened) return;
  const std::string problem =
      fmt::format("{} ({}) cannot be used: {}", results::rank_name(rank.device), rank.device.name, why);
  if (!transport_.can_restart() || usable_devices().empty()) throw UnusableDevice(problem);
  io::log_warning(problem);
}

process::Call Runner::call_for(const Task& task, const Exclusions& without, const Progress& progress) {
  constexpr double kCommandSilenceS = 60;  // Its worker keeps the case's own timeout.
  const Workload::Kind kind = kind_of(task.benchmark);
  const bool is_command = kind == Workload::Kind::command;
  process::RunCase request{.benchmark = task.benchmark,
                           .concurrent = task.is_concurrent(),
                           .on_host = on_host(task),
                           .profile = options_.profile,
                           .max_temperature_c = options_.max_temperature_c,
                           .llama_bench = options_.llama_bench};
  for (const int rank : task.ranks) {
    request.names.push_back(results::rank_name(device(rank)));
    if (is_command) request.devices.push_back(device(rank));
  }
  if (is_command) prepare_command(request, options_.allow_external, models_);

  process::Call call{.timeout_s = is_command ? kCommandSilenceS : task.benchmark.params.number("timeout"),
                     .team = task.is_team() && !is_command,
                     .graceful = kind != Workload::Kind::graph};
  for (; request.rank < (is_command ? 1 : std::ssize(task.ranks)); ++request.rank) {
    const int rank = task.ranks[request.rank];
    if (transport_.can_restart()) request.excluded_plan = without.contains(rank) ? without.at(rank) : "";
    call.ranks.push_back({rank, request.names[request.rank], request});
  }
  call.progress = [&](const std::vector<RankState>& states) {
    const auto busy = std::ranges::find_if(states, [](const RankState& state) { return !state.reply; });
    if (progress.stage && busy != states.end()) progress.stage(device(busy->rank), busy->heartbeat.stage);
    if (!progress.partial) return;
    std::map<int, Result> so_far;
    for (const RankState& state : states) so_far[state.rank] = attempt_of(task, state).result;
    progress.partial(so_far);
  };
  return call;
}

Runner::Attempt Runner::attempt_of(const Task& task, const RankState& state) const {
  const Case& benchmark = task.benchmark;
  const bool is_loop = kind_of(benchmark) == Workload::Kind::loop;
  const Failure lost = state.ended_with<Failure>() != nullptr ? *state.ended_with<Failure>() : Failure{};
  Attempt attempt{state.rank, {}, culprit_of(state)};
  Result& result = attempt.result;
  if (const auto* finished = state.ended_with<Finished>()) {
    result = finished->result;
  } else if (is_loop) {
    result = state.partial.value_or(burn::untested(benchmark, device(state.rank)));
    const std::string hang = fmt::format("no work was completed for {:g} s (--timeout): the device hangs",
                                         benchmark.params.number("timeout"));
    if (lost.cause != Cause::none) burn::add_fault(result, lost.cause, lost.cause == Cause::timeout ? hang : lost.why);
  } else {
    result = unmeasured(benchmark, device(state.rank), Status::failed, {lost.cause, state.during(lost.why)});
  }
  if (state.started_late) result.warnings.emplace_back("it was sampled anew, when the others may have stopped");
  result.device = device(state.rank).id;
  // An `external` program chooses its own API.
  const bool used_device = !on_host(task) && benchmark.workload != results::kExternalWorkload;
  result.api = used_device ? device(state.rank).api() : "";
  if (used_device && result.status == Status::ok)
    std::ranges::move(results::warnings_about(device(state.rank)), std::back_inserter(result.warnings));
  if (!task.is_team()) set_rank(result, device(state.rank));
  hide_folders(result, benchmark);
  return attempt;
}

std::vector<Runner::Attempt> Runner::supervise(const Task& task, const Exclusions& without, const Progress& progress) {
  const process::Call call = call_for(task, without, progress);
  const process::Outcome outcome = process::supervise(transport_, call);
  call.progress(outcome.ranks);
  if (outcome.interrupted) throw io::Interrupted();
  if (outcome.failure && broken()) io::log_error(without_folders(outcome.failure->why, task.benchmark.path));
  std::vector<Attempt> attempts;
  for (const RankState& state : outcome.ranks) {
    const Attempt& attempt = attempts.emplace_back(attempt_of(task, state));
    if (const auto* finished = state.ended_with<Finished>(); finished != nullptr && !finished->log.empty())
      io::log_warning(fmt::format("the output of {} ends with:\n{}", attempt.result.tool, finished->log));
    // A command's one worker stands for all of its ranks.
    for (const int rank : call.ranks.size() < task.ranks.size() ? task.ranks : std::vector{state.rank}) {
      ranks_[rank].was_opened = ranks_[rank].was_opened || kind_of(task.benchmark) == Workload::Kind::command;
      if (attempt.result.cause != Cause::overheated) continue;
      for (Rank& same : ranks_) {
        if (&same == &ranks_[rank] || same.device.is_twin_of(device(rank)))
          same.given_up = {Cause::overheated, "the card had overheated (poor cooling)"};
      }
    }
  }
  if (!call.team) return attempts;
  Attempt team = attempts.front();
  if (outcome.failure) team.result = unmeasured(task.benchmark, device(team.rank), Status::failed, *outcome.failure);
  for (const Attempt& one : attempts) team.culprit = team.culprit ? team.culprit : one.culprit;
  return {team};
}

std::vector<Runner::Attempt> Runner::attempt(const Task& task, const Exclusions& without, const Progress& progress) {
  const auto not_run = [&](int rank, Status status, const Failure& why) {
    Attempt attempt{rank, unmeasured(task.benchmark, device(rank), status, why)};
    if (!task.is_team() && task.why_not.empty()) set_rank(attempt.result, device(rank));
    return attempt;
  };
  const int first = task.ranks.front();
  if (!task.why_not.empty()) return {not_run(first, Status::skipped, {Cause::unsupported, task.why_not})};
  if (const std::optional<Failure> failure = open(task)) {
    io::log_error(failure->why);
    if (task.is_team()) return {not_run(first, Status::failed, *failure)};
    return {};
  }
  std::vector<Attempt> attempts;
  Task able = task;
  for (const int rank : task.ranks) {
    const std::optional<Failure>& given_up = ranks_[rank].given_up;
    if (!given_up || on_host(task)) continue;
    const Failure why{given_up->cause, (task.is_team() ? device(rank).id + ": " : "") + "not run, as " + given_up->why};
    if (task.is_team()) return {not_run(first, Status::skipped, why)};
    std::erase(able.ranks, rank);
    if (ranks_[rank].was_opened || kind_of(task.benchmark) != Workload::Kind::graph)
      attempts.push_back(not_run(rank, Status::skipped, why));
  }
  try {
    if (!able.ranks.empty()) std::ranges::move(supervise(able, without, progress), std::back_inserter(attempts));
  } catch (const Unsupported& obstacle) {
    return {not_run(first, Status::skipped, {obstacle.cause, obstacle.what()})};
  } catch (const BadInput& changed) {
    return {not_run(first, Status::failed, {Cause::error, changed.what()})};
  }
  std::ranges::sort(attempts, {}, &Attempt::rank);
  return attempts;
}

// Ranks that run at once all run again, or the second run would have no company. A failure that no plan is to blame
// for stands, and so does one after which the case cannot run.
std::vector<Runner::Attempt> Runner::attempt_with_retry(const Task& task, const Progress& progress) {
  std::vector<Attempt> first = attempt(task, {}, progress);
  Exclusions without;
  for (const Attempt& one : first) {
    for (const int rank : task.ranks) {
      if (one.culprit && (task.is_team() || rank == one.rank)) without[rank] = one.culprit->plan.name;
    }
  }
  if (!options_.retry || without.empty()) return first;
  for (Attempt& again : attempt(task, without, progress)) {
    const auto before = std::ranges::find(first, again.rank, &Attempt::rank);
    if (before == first.end() || again.result.status == Status::skipped) continue;
    if (before->culprit) results::add_dropped_plan(again.result, *before->culprit);
    if (before->culprit || before->result.status == Status::ok) *before = std::move(again);
  }
  return first;
}

std::vector<Result> Runner::run(const Task& task, const Progress& progress) {
  std::vector<Result> results;
  for (auto& [rank, result, culprit] : attempt_with_retry(task, progress)) {
    if (culprit) result.reason += fmt::format("; {} ({}) was running", culprit->plan.op, culprit->plan.name);
    hide_folders(result, task.benchmark);
    results.push_back(std::move(result));
  }
  return results;
}

void set_rank(Result& result, const DeviceInfo& device) {
  if (!device.rank) return;
  result.device = device.id;
  result.ranks = {{.rank = *device.rank, .device = device.id, .name = device.name, .metrics = result.metrics}};
}

}  // namespace gpubench::runner
