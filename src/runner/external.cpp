#include "runner/external.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <list>
#include <nlohmann/json.hpp>

#include "devices/registry.hpp"
#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "measure/rates.hpp"
#include "results/engines.hpp"
#include "results/result_json.hpp"
#include "runner/case_worker.hpp"
#include "runner/llama_cpp.hpp"
#include "tools/external_case.hpp"
#include "tools/external_run.hpp"

namespace gpubench::runner {
namespace {

constexpr double kCommandSliceS = 0.05;
constexpr int kSlicesToRead = 1200;  // A pattern can take for ever to match.
constexpr int kSlicesToStop = 60;

io::Json await_answer(Worker& worker, const Case& benchmark, const std::function<void(std::string_view)>& show) {
  bool stopping = false;
  for (int silent = 0; silent < (stopping ? kSlicesToStop : kSlicesToRead); ++silent) {
    if (io::interrupted() && !stopping) {
      worker.send(io::Json::object());
      stopping = true;
      silent = 0;
    }
    const std::optional<io::Json> message = worker.poll(kCommandSliceS);
    if (message && message->contains("result")) return *message;
    if (!message || stopping) continue;
    show(message->value("stage", ""));
    silent = 0;
  }
  worker.kill();
  throw WorkerLost(benchmark.params.has("pattern")
                       ? "its output could not be searched within a minute; try a simpler pattern"
                       : "the worker was silent for a minute, and was stopped");
}

// The cards that the program loads.
class Watch {
 public:
  Watch(const Platform& platform, const std::vector<DeviceInfo>& devices, const devices::MonitorOptions& options) {
    for (const DeviceInfo& device : devices) {
      if (const auto sensors = devices::open_sensors(platform, device))
        cards_.emplace_back(sensors, platform, options).monitor.start();
    }
  }

  // "" unless one has overheated.
  std::string overheating_report() const {
    const auto hot = std::ranges::find_if(cards_, [](const Card& card) { return card.monitor.overheated(); });
    return hot == cards_.end() ? "" : hot->monitor.overheating_report();
  }

  // The result gets the warnings of every card, and the telemetry of the first.
  void finish(Result& result) {
    for (Card& card : cards_) {
      Result seen{.telemetry = card.monitor.stop()};
      if (seen.telemetry) seen.telemetry->other_processes = card.others;  // The monitor takes one of them for ours.
      if (result.status == Status::ok) measure::warn_of_telemetry(seen);
      for (const Warning& warning : seen.warnings) {
        if (std::ranges::count(result.warnings, warning) == 0) result.warnings.push_back(warning);
      }
      if (!result.telemetry) result.telemetry = std::move(seen.telemetry);
    }
  }

 private:
  struct Card {
    Card(const std::shared_ptr<Sensors>& sensors, const Platform& platform, const devices::MonitorOptions& options)
        : others(sensors->compute_processes()), monitor(sensors, platform.now, options) {}
    std::optional<int> others;
    devices::Monitor monitor;
  };
  std::list<Card> cards_;
};

// They would be means over loading the model too, and would flatter llama.cpp's tokens per watt.
void drop_means(Telemetry& telemetry) {
  for (std::optional<double>* mean : {&telemetry.power_w, &telemetry.sm_clock_mhz, &telemetry.memory_clock_mhz})
    mean->reset();
}

ExternalRun ask_worker(const io::Json& request, const Case& benchmark, const DeviceInfo& device,
                       const Progress& progress) {
  Worker worker("external");
  worker.send(request);
  const io::Json answer =
      await_answer(worker, benchmark, [&](std::string_view stage) { progress(benchmark, device, stage); });
  if (io::interrupted()) throw io::Interrupted();
  ExternalRun run{results::decode<Result>(answer["result"]), answer["overheated"]};
  if (const std::string log = answer["log"]; !log.empty())
    io::log_warning(fmt::format("the output of {} ends with:\n{}", run.result.tool, log));
  return run;
}

}  // namespace

void refuse_external(const std::vector<Case>& cases, const io::IdFilter& filter) {
  std::vector<std::string> commands;
  for (const Case& benchmark : cases) {
    if (tools::is_external(benchmark) && filter.passes(benchmark.id))
      commands.push_back("  " + tools::shown_command(benchmark, true));
  }
  if (commands.empty()) return;
  throw BadInput(
      fmt::format("this would start other programs, with all your rights:\n{}\nif you trust them, pass "
                  "--allow-external",
                  io::joined(commands, "\n")));
}

bool starts_program(const Case& benchmark) {
  return tools::is_external(benchmark) || results::is_llama_cpp(benchmark.params);
}

ExternalRun ExternalRunner::run(const Case& benchmark, const std::vector<DeviceInfo>& devices,
                                const RunOptions& options, const Progress& progress) {
  const auto not_measured = [&](Status status, std::string reason) {
    return ExternalRun{result_without_measurement(benchmark, devices.front(), status, std::move(reason))};
  };
  if (tools::is_external(benchmark) && !options.allow_external)
    return not_measured(Status::skipped, "it starts another program: pass --allow-external");
  io::Json request = {{"workload", benchmark.workload}, {"params", results::encode(benchmark.params)},
                      {"path", benchmark.path},         {"id", benchmark.id},
                      {"words", benchmark.words},       {"llama_bench", options.llama_bench}};
  for (const DeviceInfo& device : devices) request["devices"].push_back(results::encode(device));
  if (options.max_temperature_c) request["max_temp"] = *options.max_temperature_c;
  try {
    if (tools::is_external(benchmark)) {
      io::log_debug("starting " + tools::shown_command(benchmark, devices.front().is_gpu()));
    } else {
      const LlamaCppCase planned(benchmark, devices, options.llama_bench);
      if (planned.model.must_be_written()) request["scratch_model"] = models_.path_for(planned.model);
      io::log_debug("starting " + planned.shown_command(request.value("scratch_model", benchmark.path)));
    }
    return ask_worker(request, benchmark, devices.front(), progress);
  } catch (const Unsupported& obstacle) {
    return not_measured(Status::skipped, obstacle.what());
  } catch (const BadInput& changed) {
    return not_measured(Status::failed, changed.what());
  } catch (const WorkerLost& lost) {
    if (io::interrupted()) throw io::Interrupted();
    return not_measured(Status::failed, lost.what());
  }
}

void serve_external(Channel& parent, const Platform& platform) {
  const std::optional<io::Json> request = parent.receive();
  if (!request) return;
  setsid();  // A signal to the parent's whole group must leave this process to clear up.
  io::catch_interrupts();
  fcntl(parent.descriptor(), F_SETFD, FD_CLOEXEC);
  const io::Json& sent = *request;
  const Case benchmark{sent["workload"], results::decode<Params>(sent["params"]), sent["path"], sent["id"],
                       sent["words"]};
  std::vector<DeviceInfo> devices;
  for (const io::Json& device : sent["devices"]) devices.push_back(results::decode<DeviceInfo>(device));
  const tools::Tool* tool = tools::tool_of(benchmark);
  devices::MonitorOptions options;
  if (sent.contains("max_temp")) options.max_temperature_c = sent["max_temp"].get<double>();
  Watch watch(platform, tool != nullptr && tool->on_host ? std::vector<DeviceInfo>() : devices, options);
  devices::set_visible_devices(devices, tool != nullptr && tool->needs_other_cards);

  auto last_heartbeat = std::chrono::steady_clock::time_point();
  const tools::Supervisor supervise = [&](std::string_view stage) -> std::string {
    if (parent.receive(0) || parent.closed() || io::interrupted() || !watch.overheating_report().empty())
      return "was stopped";
    if (const auto now = std::chrono::steady_clock::now(); now - last_heartbeat > std::chrono::milliseconds(200)) {
      parent.send({{"stage", stage}});
      last_heartbeat = now;
    }
    return "";
  };
  tools::ExternalOutcome outcome =
      tools::is_external(benchmark)
          ? tools::measure_external(benchmark, devices.front(), supervise)
          : run_llama_cpp(benchmark, devices, sent["llama_bench"], sent.value("scratch_model", ""), supervise);
  Result& result = outcome.result;
  if (result.status != Status::skipped) watch.finish(result);
  if (result.telemetry && results::is_llama_cpp(benchmark.params)) drop_means(*result.telemetry);
  const std::string too_hot = watch.overheating_report();
  if (!too_hot.empty()) {
    result.status = Status::failed;
    result.reason = too_hot;
    result.metrics.clear();
  }
  parent.send({{"result", results::encode(result)},
               {"overheated", !too_hot.empty()},
               {"log", too_hot.empty() ? outcome.last_words : ""}});
}

}  // namespace gpubench::runner
