#include "runner/external.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <list>

#include "devices/registry.hpp"
#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "measure/rates.hpp"
#include "results/engines.hpp"
#include "runner/case_server.hpp"
#include "runner/llama_cpp.hpp"
#include "tools/external_case.hpp"
#include "tools/external_run.hpp"

namespace gpubench::runner {
namespace {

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

void require_confinable(const Case& benchmark, const DeviceInfo& device) {
  const tools::Tool* tool = tools::tool_of(benchmark);
  if (device.scheme() != "vulkan" || (tool != nullptr && tool->on_host)) return;
  throw Unsupported(
      "gpubench cannot keep another program to one Vulkan device. llm with engine=llama.cpp works; or use -d cpu, and "
      "choose the card in the program's own arguments");
}

void prepare_command(process::RunCase& request, bool allow_external, ScratchModels& models) {
  const Case& benchmark = request.benchmark;
  if (tools::is_external(benchmark)) {
    if (!allow_external) throw Unsupported("it starts another program: pass --allow-external");
    require_confinable(benchmark, request.devices.front());
    io::log_debug("starting " + tools::shown_command(benchmark, request.devices.front().is_gpu()));
    return;
  }
  const LlamaCppCase planned(benchmark, request.devices, request.llama_bench);
  if (planned.model.must_be_written()) request.scratch_model = models.path_for(planned.model);
  io::log_debug("starting " +
                planned.shown_command(planned.model.must_be_written() ? request.scratch_model : benchmark.path));
}

process::Finished run_command(const process::RunCase& request, process::Parent& parent, const Platform& platform) {
  setsid();  // A signal to the parent's whole group must leave this process to clear up.
  io::catch_interrupts();
  const Case& benchmark = request.benchmark;
  const tools::Tool* tool = tools::tool_of(benchmark);
  Watch watch(platform, tool != nullptr && tool->on_host ? std::vector<DeviceInfo>() : request.devices,
              {.max_temperature_c = request.max_temperature_c});
  try {
    devices::set_visible_devices(platform, request.devices, tool != nullptr && tool->needs_other_cards);
  } catch (const UnusableDevice& gone) {
    return {unmeasured(benchmark, request.devices.front(), Status::failed, {Cause::device_lost, gone.what()})};
  }

  const tools::Supervisor why_stop = [&](std::string_view stage) -> std::string {
    if (parent.stop_requested() || io::interrupted() || !watch.overheating_report().empty()) return "was stopped";
    parent.heartbeat(stage, 0.2);
    return "";
  };
  auto [result, last_words] =
      tools::is_external(benchmark)
          ? tools::measure_external(benchmark, request.devices.front(), why_stop)
          : run_llama_cpp(benchmark, request.devices, request.llama_bench, request.scratch_model, why_stop);
  if (result.status != Status::skipped) watch.finish(result);
  if (result.telemetry && results::is_llama_cpp(benchmark.params)) drop_means(*result.telemetry);
  const std::string too_hot = watch.overheating_report();
  if (!too_hot.empty()) result.fail(Cause::overheated, too_hot);
  return {.result = std::move(result), .log = too_hot.empty() ? last_words : ""};
}

}  // namespace gpubench::runner
