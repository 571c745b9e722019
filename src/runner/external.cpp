#include "runner/external.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "measure/rates.hpp"
#include "results/other_tools.hpp"
#include "results/result_json.hpp"
#include "runner/case_worker.hpp"
#include "runner/interrupt.hpp"
#include "system/monitor.hpp"
#include "tools/external_case.hpp"
#include "tools/external_run.hpp"

namespace gpubench {
namespace {

constexpr double kSliceS = 0.05;
constexpr int kSlicesToRead = 1200;  // A pattern can take for ever to match.
constexpr int kSlicesToStop = 60;

Json await_answer(Worker& worker, const std::function<void(std::string_view)>& show) {
  bool stopping = false;
  for (int silent = 0; silent < (stopping ? kSlicesToStop : kSlicesToRead); ++silent) {
    if (interrupted() && !stopping) {
      worker.send(Json::object());
      stopping = true;
      silent = 0;
    }
    const std::optional<Json> message = worker.poll(kSliceS);
    if (message && message->contains("result")) return *message;
    if (!message || stopping) continue;
    show(message->value("stage", ""));
    silent = 0;
  }
  worker.kill();
  throw WorkerLost("its output could not be searched within a minute; try a simpler pattern");
}

void select_device(const DeviceInfo& device, const tools::Tool* tool) {
  const bool with_others = tool != nullptr && tool->needs_other_cards;
  const std::string visible = tools::visible_devices(device, std::getenv("CUDA_VISIBLE_DEVICES"), with_others);
  setenv("CUDA_VISIBLE_DEVICES", visible.c_str(), 1);
  setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // In which the device got its number.
}

}  // namespace

void refuse_external(const std::vector<Case>& cases, const IdFilter& filter) {
  std::vector<std::string> commands;
  for (const Case& benchmark : cases) {
    if (tools::is_external(benchmark) && filter.passes(benchmark.id))
      commands.push_back("  " + tools::shown_command(benchmark, true));
  }
  if (commands.empty()) return;
  throw BadInput(
      fmt::format("this would start other programs, with all your rights:\n{}\nif you trust them, pass "
                  "--allow-external",
                  joined(commands, "\n")));
}

ExternalRun run_external(const Case& benchmark, const DeviceInfo& device, const RunOptions& options,
                         const Progress& progress) {
  const auto not_measured = [&](Status status, std::string reason) {
    return ExternalRun{result_without_measurement(benchmark, device, status, std::move(reason))};
  };
  if (!options.allow_external) return not_measured(Status::skipped, "it starts another program: pass --allow-external");
  Json request = {{"device", encode(device)},
                  {"params", encode(benchmark.params)},
                  {"path", benchmark.path},
                  {"id", benchmark.id},
                  {"words", benchmark.words}};
  if (options.max_temperature_c) request["max_temp"] = *options.max_temperature_c;
  log_debug("starting " + tools::shown_command(benchmark, device.is_gpu()));
  Worker worker("external");
  worker.send(request);
  try {
    const Json answer = await_answer(worker, [&](std::string_view stage) { progress(benchmark, device, stage); });
    if (interrupted()) throw Interrupted();
    ExternalRun run{decode<Result>(answer["result"]), answer["overheated"]};
    if (const std::string log = answer["log"]; !log.empty())
      log_warning(fmt::format("the output of {} ends with:\n{}", run.result.tool, log));
    return run;
  } catch (const WorkerLost& lost) {
    if (interrupted()) throw Interrupted();
    return not_measured(Status::failed, lost.what());
  }
}

bool starts_program(const Case& benchmark) { return tools::is_external(benchmark); }

ExternalRun ExternalRunner::run(const Case& benchmark, const std::vector<DeviceInfo>& devices,
                                const RunOptions& options, const Progress& progress) {
  return run_external(benchmark, devices.front(), options, progress);
}

void serve_external(Channel& parent, const Platform& platform) {
  const std::optional<Json> request = parent.receive();
  if (!request) return;
  setsid();  // A signal to the parent's whole group must leave this process to clear up.
  catch_interrupts();
  fcntl(parent.descriptor(), F_SETFD, FD_CLOEXEC);
  const Json& sent = *request;
  const Case benchmark{std::string(kExternalWorkload), decode<Params>(sent["params"]), sent["path"], sent["id"],
                       sent["words"]};
  const auto device = decode<DeviceInfo>(sent["device"]);
  const tools::Tool* tool = tools::tool_of(benchmark);
  const bool loads_card = device.is_gpu() && (tool == nullptr || !tool->on_host);
  const std::optional<NvmlCard> card = loads_card ? Nvml(platform).card(device.pci_address) : std::nullopt;
  select_device(device, tool);

  const std::optional<int> others = card ? card->compute_processes() : std::nullopt;
  MonitorOptions options;
  if (sent.contains("max_temp")) options.max_temperature_c = sent["max_temp"].get<double>();
  std::optional<Monitor> monitor;
  if (card) monitor.emplace(*card, platform.now, options).start();
  const auto overheated = [&] { return monitor && monitor->overheated(); };

  auto last_heartbeat = std::chrono::steady_clock::time_point();
  tools::ExternalOutcome outcome = tools::measure_external(benchmark, device, [&](int repeat) -> std::string {
    if (parent.receive(0) || parent.closed() || interrupted() || overheated()) return "was stopped";
    if (const auto now = std::chrono::steady_clock::now(); now - last_heartbeat > std::chrono::milliseconds(200)) {
      parent.send({{"stage", fmt::format("run {} of {}", repeat, benchmark.params.integer("repeats"))}});
      last_heartbeat = now;
    }
    return "";
  });
  Result& result = outcome.result;
  if (monitor && result.status != Status::skipped) result.telemetry = monitor->stop();
  if (result.telemetry) result.telemetry->other_processes = others;  // The monitor takes one of them for ours.
  if (result.status == Status::ok) warn_of_telemetry(result);
  const bool too_hot = overheated();
  if (too_hot) {
    result.status = Status::failed;
    result.reason = monitor->overheating_report();
    result.metrics.clear();
  }
  parent.send({{"result", encode(result)}, {"overheated", too_hot}, {"log", too_hot ? "" : outcome.last_words}});
}

}  // namespace gpubench
