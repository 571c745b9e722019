#include "runner/case_worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>
#include <utility>

#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "measure/measure.hpp"
#include "results/result_json.hpp"
#include "system/cpu_wait.hpp"

namespace gpubench::runner {
namespace {

using Clock = std::chrono::steady_clock;  // The parent's deadline is in real time, whatever the platform's clock.

constexpr double kHeartbeatS = 0.05;
constexpr double kNoticeableWaitPercent = 5;

// Passes through the measurement, unlike CaseFailed, which may only make it try another plan.
struct Overheated {};

io::Json ask(Channel& parent, const io::Json& question) {
  parent.send(question);
  std::optional<io::Json> answer = parent.receive();
  if (!answer) throw TeamBroken("the run has ended");
  return std::move(*answer);
}

// The workers of one host, whose parent passes on what they gather. MessagePack keeps any bytes as they are.
class RelayedTeam final : public LinedUpTeam {
 public:
  RelayedTeam(TeamSpec team_spec, Channel& parent) : LinedUpTeam(std::move(team_spec)), parent_(parent) {}

  std::vector<std::string> gather(const std::string& mine) override {
    if (size() == 1) return {mine};
    return ask(parent_, {{"gather", mine}});
  }
  HostLink* host_link() override { return nullptr; }

 private:
  Channel& parent_;
};

Case case_of(const io::Json& request) {
  return {request["workload"], results::decode<Params>(request["params"]),
          request["path"],     request["id"],
          request["words"],    request["members"]};
}

class CaseServer {
 public:
  CaseServer(Channel& parent, const Platform& platform, const io::Json& request)
      : parent_(parent), info_(results::decode<DeviceInfo>(request["device"])) {
    devices::MonitorOptions options;
    if (request.contains("max_temp")) options.max_temperature_c = request["max_temp"].get<double>();
    device_ = devices::open_device(platform, info_, options, request["sharers"]);
    hooks_ = {.now = platform.now,
              .progress = [this](const measure::Stage& stage) { note_progress(stage.text); },
              .peak = [this](std::string_view unit) { return cards::peak_of(info_, unit); },
              .profile = request["profile"]};
    hooks_.start_telemetry = [this] {
      if (device_.monitor) device_.monitor->start();
      if (!info_.is_gpu()) cpu_wait_.emplace();
    };
    hooks_.stop_telemetry = [this] {
      if (cpu_wait_) wait_percent_ = cpu_wait_->percent();
      return device_.monitor ? device_.monitor->stop() : std::nullopt;
    };
  }

  bool is_gpu() const { return info_.is_gpu(); }

  // Who else takes part in the next case.
  void set_company(Team* team, bool concurrent) {
    hooks_.team = team;
    hooks_.await_start = nullptr;
    hooks_.others_sampling = nullptr;
    if (!concurrent) return;
    hooks_.await_start = [this] { ask(parent_, {{"ready", true}}); };
    hooks_.others_sampling = [this] { return ask(parent_, {{"sampled", true}}).get<bool>(); };
  }

  void watch_plans(const io::Json& request) {
    hooks_.excluded_plan = request.value("without", "");
    hooks_.plan_observer = nullptr;
    if (request.contains("without")) hooks_.plan_observer = [this](const auto& plan) { note_plan(plan); };
  }

  io::Json opening_reply() const {
    if (!info_.is_gpu() || (device_.monitor && device_.monitor->sensors().temperature_c())) return io::Json::object();
    return {{"warning", "its temperature cannot be read, so --max-temp cannot guard it"}};
  }

  io::Json answer(const Case& benchmark) {
    heartbeat_period_ = std::chrono::duration<double>(std::min(kHeartbeatS, benchmark.params.number("timeout") / 10));
    stage_.clear();
    Result result = result_without_measurement(benchmark, info_, Status::failed, "");
    bool poisoned = true, may_blame_plan = false;
    try {
      note_progress("preparing");
      result = measure::measure(benchmark, *device_.backend, hooks_);
      note_waiting(result);
      poisoned = false;
    } catch (const Overheated&) {
      result.telemetry = device_.monitor->stop();
    } catch (const std::bad_alloc&) {
      result.reason = "the host ran out of memory; try a smaller size";
    } catch (const HardwareFault& fault) {
      result.reason = fault.what();
    } catch (const DeviceFault& fault) {
      result.reason = fault.what();
      may_blame_plan = !device_.monitor || !device_.monitor->sensors().lost();
    } catch (const std::exception& error) {
      result.reason = error.what();
    }
    if (!may_blame_plan || overheated()) note_plan(std::nullopt);
    if (overheated()) result.fail(Cause::overheated, device_.monitor->overheating_report());
    return {{"result", results::encode(result)}, {"poisoned", poisoned}, {"overheated", overheated()}};
  }

 private:
  bool overheated() const { return device_.monitor && device_.monitor->overheated(); }

  void note_waiting(Result& result) const {
    if (result.status != Status::ok || !wait_percent_) return;
    result.metrics[metric::cpu_wait_percent] = *wait_percent_;
    if (*wait_percent_ < kNoticeableWaitPercent) return;
    result.warnings.emplace_back(
        fmt::format("the processor was busy: this waited for it {:.0f}% of the time", *wait_percent_),
        Warning::Kind::cpu_wait);
  }

  void note_plan(const std::optional<PlanId>& plan) {
    if (std::exchange(plan_named_, plan.has_value()) || plan)
      parent_.send({{"plan", plan ? results::encode(*plan) : io::Json()}});
  }

  void note_progress(std::string_view stage) {
    if (overheated()) throw Overheated();
    const Clock::time_point now = Clock::now();
    if (stage == stage_ && now - last_heartbeat_ < heartbeat_period_) return;
    stage_ = stage;
    last_heartbeat_ = now;
    parent_.send({{"stage", stage_}});
  }

  Channel& parent_;
  DeviceInfo info_;
  devices::OpenDevice device_;
  measure::MeasureHooks hooks_;
  std::optional<system::CpuWait> cpu_wait_;
  std::optional<double> wait_percent_;  // While the last case was sampled.
  std::string stage_;
  bool plan_named_ = false;
  Clock::time_point last_heartbeat_;
  std::chrono::duration<double> heartbeat_period_{};
};

}  // namespace

void serve_cases(Channel& parent, const Platform& platform) {
  serve_cases_in_teams(parent, platform,
                       [&](TeamSpec team_spec) { return std::make_unique<RelayedTeam>(std::move(team_spec), parent); });
}

void serve_cases_in_teams(Channel& parent, const Platform& platform, const TeamMaker& make_team) {
  std::optional<io::Json> request = parent.receive();
  if (!request) return;
  io::Json opening = *request;
  std::optional<CaseServer> server;
  std::optional<CaseServer> host;  // A rank has no other worker for the cases that measure its card's host.
  try {
    server.emplace(parent, platform, *request);
  } catch (const std::exception& error) {
    parent.send({{"unusable", error.what()}});
    return;
  }
  parent.send(server->opening_reply());
  opening["device"] = results::encode(DeviceInfo{.id = "cpu"});
  while ((request = parent.receive())) {
    const io::Json& sent = *request;
    const Case benchmark = case_of(sent);
    const std::unique_ptr<Team> team =
        benchmark.ranks.empty() ? nullptr : make_team({benchmark.ranks, sent["names"], sent["rank"]});
    const bool on_host = server->is_gpu() && find_workload(benchmark.workload)->on_host;
    if (on_host && !host) host.emplace(parent, platform, opening);
    CaseServer& serving = on_host ? *host : *server;
    serving.set_company(team.get(), sent["concurrent"]);
    serving.watch_plans(sent);
    parent.send(serving.answer(benchmark));
  }
}

io::Json opening_request(const DeviceInfo& device, const RunOptions& options, int sharers) {
  io::Json request = {{"device", results::encode(device)}, {"profile", options.profile}, {"sharers", sharers}};
  if (options.max_temperature_c) request["max_temp"] = *options.max_temperature_c;
  return request;
}

io::Json case_request(const Task& task, int place, const std::vector<std::string>& names) {
  const Case& benchmark = task.benchmark;
  return {{"workload", benchmark.workload},
          {"params", results::encode(benchmark.params)},
          {"path", benchmark.path},
          {"id", benchmark.id},
          {"words", benchmark.words},
          {"members", benchmark.ranks},
          {"names", names},
          {"rank", std::ranges::find(task.places, place) - task.places.begin()},
          {"concurrent", task.is_concurrent()}};
}

Result result_without_measurement(const Case& benchmark, const DeviceInfo& device, Status status, std::string reason) {
  return {.id = benchmark.id,
          .workload = benchmark.workload,
          .device = device.id,
          .params = benchmark.params,
          .status = status,
          .reason = std::move(reason)};
}

}  // namespace gpubench::runner
