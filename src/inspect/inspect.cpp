#include "inspect/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "doctor/diagnose.hpp"
#include "inspect/verdict.hpp"
#include "io/filter.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "runner/burn_in.hpp"
#include "runner/hide_folders.hpp"
#include "runner/session.hpp"
#include "suite/suite.hpp"

namespace gpubench::inspect {
namespace {

// The host's processor is in every file, but stands in for a card that is missing only if it is asked for.
std::vector<DeviceInfo> inspected(const results::ResultFile& file, const Options& options) {
  std::vector<DeviceInfo> devices = file.devices;
  if (std::ranges::count(options.examination.devices.ids, "cpu") == 0)
    std::erase_if(devices, [](const DeviceInfo& device) { return !device.is_gpu(); });
  return devices;
}

// For a file that is not complete, this gives the verdict so far.
void conclude(results::ResultFile& file, const Options& options) {
  file.suite = "inspect";
  file.label = options.label;
  file.expected = options.examination.expected_card;
  file.diagnosis = doctor::diagnose(file);
  judge(file, inspected(file, options));
}

bool may_be_loaded(const results::ResultFile& file, const DeviceInfo& device) {
  const auto facts = file.diagnosis.facts.find(device.id);
  if (facts != file.diagnosis.facts.end() && facts->second.has("problem")) return false;
  return std::ranges::none_of(file.results, [&](const Result& result) {
    return result.device == device.id && (result.cause == Cause::overheated || result.cause == Cause::device_lost);
  });
}

// Returns the devices that passed.
std::vector<DeviceInfo> burn_cards(results::ResultFile& file, const Options& options, runner::ResultSaver& saver) {
  std::vector<DeviceInfo> devices = inspected(file, options), passed;
  std::erase_if(devices, [&](const DeviceInfo& device) { return !may_be_loaded(file, device); });
  if (devices.empty()) return passed;
  io::log_info(fmt::format("Step 2 of 3: memory test and burn-in, for {:g} s. Ctrl-C gives the verdict so far.",
                           options.burn_in.params.number("max_time")));
  process::LocalTransport workers;
  runner::Runner runner(workers, devices, {.max_temperature_c = options.examination.max_temperature_c});
  try {
    runner::burn_in(runner, options.burn_in, file, [&] {
      if (!saver.checkpoint_due()) return;
      results::ResultFile so_far = file;
      conclude(so_far, options);
      saver.checkpoint(so_far);
    });
  } catch (const UnusableDevice& error) {
    for (Result& result : std::span(file.results).last(devices.size()))
      result.skip(Cause::fault, runner::without_folders(error.what()));
  }
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (std::span(file.results).last(devices.size())[i].status == Status::ok) passed.push_back(devices[i]);
  }
  return passed;
}

// `quick` would take a processor a quarter of an hour.
void run_suite(results::ResultFile& file, const DeviceInfo& device, const Platform& platform, const Options& options) {
  const std::string name = device.is_gpu() && !device.software ? "quick" : "smoke";
  io::log_info(fmt::format("Step 3 of 3: the {} suite on {}.", name, device.id));
  const suite::Suite suite = platform.suites.contains(name)
                                 ? suite::parse_suite(platform.suites.at(name), name + ".yaml")
                                 : suite::load_suite({name});
  process::LocalTransport workers;
  runner::Runner runner(workers, {device}, {.max_temperature_c = options.examination.max_temperature_c});
  runner::Session session({}, "");
  try {
    session.run(runner::plan_tasks(suite.cases, {{device}}, false, io::IdFilter("")), runner);
  } catch (const UnusableDevice& error) {
    file.diagnosis.facts[device.id].set("problem", runner::without_folders(error.what()));
  }
  std::ranges::copy(session.file().results, std::back_inserter(file.results));
}

}  // namespace

results::ResultFile run(const Platform& platform, Options options, runner::ResultSaver& saver) {
  options.examination.probe_host = false;
  options.examination.more_load = [&](results::ResultFile& file) {
    if (inspected(file, options).empty() && options.examination.expected_card.empty())
      throw UnusableDevice("no GPU was found; check its seating and power cables. '-d cpu' inspects the processor");
    for (const DeviceInfo& device : burn_cards(file, options, saver)) {
      if (!io::interrupted()) run_suite(file, device, platform, options);
    }
  };
  io::log_info("Step 1 of 3: identity and link.");
  results::ResultFile file = doctor::examine(platform, options.examination);
  file.complete = file.complete && !io::interrupted();
  conclude(file, options);
  return file;
}

}  // namespace gpubench::inspect
