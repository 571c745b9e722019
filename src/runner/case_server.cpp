#include "runner/case_server.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "burn/burn.hpp"
#include "cards/peaks.hpp"
#include "measure/measure.hpp"
#include "runner/external.hpp"
#include "runner/tasks.hpp"
#include "system/cpu_wait.hpp"

namespace gpubench::runner {
namespace {

// Passes through the measurement, unlike CaseFailed, which may only make it try another plan.
struct Overheated {};

void add_cpu_wait(Result& result, std::optional<double> percent) {
  constexpr double kNoticeablePercent = 5;
  if (result.status != Status::ok || !percent) return;
  result.metrics[metric::cpu_wait_percent] = *percent;
  if (*percent < kNoticeablePercent) return;
  result.warnings.emplace_back(fmt::format("the processor was busy: this waited for it {:.0f}% of the time", *percent),
                               Warning::Kind::cpu_wait);
}

}  // namespace

process::Reply CaseServer::open(const process::Open& request) {
  try {
    devices::MonitorOptions options{.max_temperature_c = request.max_temperature_c};
    if (request.own_series) options.max_series = 2;
    device_ = devices::open_device(platform_, request.device, options, request.sharers);
  } catch (const std::exception& error) {
    return process::Unusable{error.what()};
  }
  opened_ = request;
  return process::Opened{device_->monitor && device_->monitor->sensors().temperature_c()};
}

process::Finished CaseServer::run(const process::RunCase& request) {
  switch (kind_of(request.benchmark)) {
    case Workload::Kind::command: return run_command(request, parent_, platform_);
    case Workload::Kind::loop: return burn::run(request.benchmark, opened_.device, device_.value(), parent_, platform_);
    case Workload::Kind::graph: break;
  }
  if (!request.on_host) return run_graph(request, opened_.device, device_.value());
  const DeviceInfo cpu{.id = "cpu"};
  if (!host_) host_ = devices::open_device(platform_, cpu, {}, opened_.sharers);
  return run_graph(request, cpu, *host_);
}

process::Finished CaseServer::run_graph(const process::RunCase& request, const DeviceInfo& info,
                                        devices::OpenDevice& device) {
  const Case& benchmark = request.benchmark;
  devices::Monitor* const monitor = device.monitor.get();
  const auto overheated = [&] { return monitor != nullptr && monitor->overheated(); };
  const double heartbeat_s = std::min(0.05, benchmark.params.number("timeout") / 10);
  const std::unique_ptr<Team> team =
      benchmark.ranks.empty() ? nullptr : parent_.join({benchmark.ranks, request.names, request.rank});
  std::optional<system::CpuWait> cpu_wait;
  std::optional<double> wait_percent;
  bool plan_named = false;
  const auto name_plan = [&](const std::optional<PlanId>& plan) {
    if (std::exchange(plan_named, plan.has_value()) || plan) parent_.send(process::RunningPlan{plan});
  };

  measure::MeasureHooks hooks{.now = platform_.now, .profile = request.profile, .team = team.get()};
  hooks.progress = [&](const measure::Stage& stage) {
    if (overheated()) throw Overheated();
    parent_.heartbeat(stage.text, heartbeat_s, stage.peer_link ? measure::kPeerLinkAdvice : "");
  };
  hooks.peak = [&](std::string_view unit) { return cards::peak_of(info, unit); };
  hooks.start_telemetry = [&] {
    if (monitor != nullptr) monitor->start();
    if (!info.is_gpu()) cpu_wait.emplace();
  };
  hooks.stop_telemetry = [&] {
    if (cpu_wait) wait_percent = cpu_wait->percent();
    return monitor != nullptr ? monitor->stop() : std::nullopt;
  };
  if (request.excluded_plan) {
    hooks.excluded_plan = *request.excluded_plan;
    hooks.plan_observer = name_plan;
  }
  if (request.concurrent) {
    hooks.await_start = [&] { parent_.await_start(); };
    hooks.others_sampling = [&] { return parent_.others_sampling(); };
  }

  process::Finished finished{unmeasured(benchmark, info, Status::failed, {}), true};
  Result& result = finished.result;
  bool may_blame_plan = false;
  try {
    hooks.progress({"preparing"});
    result = measure::measure(benchmark, *device.backend, hooks);
    add_cpu_wait(result, wait_percent);
    finished.poisoned = false;
  } catch (const Overheated&) {
    result.telemetry = monitor->stop();
  } catch (const std::bad_alloc&) {
    result.fail(Cause::out_of_memory, "the host ran out of memory; try a smaller size");
  } catch (const HardwareFault& fault) {
    result.fail(fault.cause, fault.what());
  } catch (const DeviceFault& fault) {
    may_blame_plan = monitor == nullptr || !monitor->sensors().lost();
    result.fail(may_blame_plan ? fault.cause : Cause::device_lost, fault.what());
  } catch (const std::exception& error) {
    result.fail(cause_of(error), error.what());
  }
  if (!may_blame_plan || overheated()) name_plan(std::nullopt);
  if (overheated()) {
    result.fail(Cause::overheated, monitor->overheating_report());
    if (!result.telemetry) result.telemetry = Telemetry{.temperature_c = monitor->hottest_c()};
  }
  return finished;
}

Result unmeasured(const Case& benchmark, const DeviceInfo& device, Status status, const process::Failure& why) {
  return {.id = benchmark.id,
          .workload = benchmark.workload,
          .device = device.id,
          .params = benchmark.params,
          .status = status,
          .cause = why.cause,
          .reason = why.why,
          .api = device.api()};
}

}  // namespace gpubench::runner
