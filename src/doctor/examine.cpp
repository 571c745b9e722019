#include "doctor/examine.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "doctor/facts.hpp"
#include "doctor/probes.hpp"
#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "results/wording.hpp"
#include "rules/facts.hpp"
#include "runner/hide_folders.hpp"
#include "runner/machine.hpp"
#include "runner/runner.hpp"

namespace gpubench::doctor {
namespace {

constexpr double kSensorsTimeoutS = 60;

Params software_facts(const devices::Machine& machine) {
  Params facts;
  for (const Survey& survey : machine.surveys) {
    for (const auto& [name, value] : survey.facts.entries()) facts.set(name, runner::without_folders(to_text(value)));
    for (const Survey::Library& library : survey.libraries) {
      rules::set_if_known(facts, library.name, library.version);
      rules::set_if_known(facts, library.name + "_problem", runner::without_folders(library.problem, library.path));
    }
  }
  return facts;
}

// The worker stays through the probes. If the driver hangs or crashes it, the facts are left out, and this is false.
bool read_sensors(process::Transport& worker, results::ResultFile& file) {
  try {
    const process::Reply reply = process::ask(worker, process::ReadFacts{file.devices}, kSensorsTimeoutS);
    for (const auto& [id, facts] : std::get<process::Facts>(reply)) rules::merge(file.diagnosis.facts[id], facts);
    return true;
  } catch (const process::WorkerLost& lost) {
    io::log_warning(fmt::format("while reading the cards' sensors, {}", lost.what()));
    return false;
  }
}

// Of a probe that repeats, the last run counts, unless an earlier one went wrong.
void run_probes(results::ResultFile& file, const DeviceInfo& device, const std::vector<Case>& probes,
                const Examination& examination) {
  process::LocalTransport workers;
  // A fault is a finding here, whatever caused it.
  runner::Runner runner(workers, {device}, {.max_temperature_c = examination.max_temperature_c, .retry = false});
  std::vector<Result>& results = file.results;
  for (const Case& probe : probes) {
    const bool repeat = !results.empty() && results.back().id == probe.id && results.back().device == device.id;
    if (repeat && results.back().status != Status::ok) continue;
    if (!repeat) io::log_info(fmt::format("{}: {}", device.id, results::case_title(probe)));
    const auto show = [&](const DeviceInfo& on, std::string_view stage) {
      io::show_status(fmt::format("{} {}: {}", on.id, stage, results::case_title(probe)));
    };
    Result result = runner.run({probe, {0}}, {show}).front();
    (repeat ? results.back() : results.emplace_back()) = std::move(result);
  }
}

void probe_cards(results::ResultFile& file, const Platform& platform, const Examination& examination) {
  for (const DeviceInfo& device : file.devices) {
    if (!device.is_gpu() || file.diagnosis.facts[device.id].has("problem")) continue;
    try {
      run_probes(file, device, card_probes(platform, device), examination);
    } catch (const UnusableDevice& error) {
      file.diagnosis.facts[device.id].set("problem", runner::without_folders(error.what()));
    }
  }
}

results::ResultFile describe(const Platform& platform, const devices::Machine& machine,
                             const Examination& examination) {
  const std::vector<Survey::Device> cards = devices::chosen_gpus(machine, examination.devices);
  std::vector<DeviceInfo> devices(cards.size());
  std::ranges::transform(cards, devices.begin(), &Survey::Device::info);
  if (cards.empty() && std::ranges::count(examination.devices.ids, "cpu") == 0)
    devices::require_named(examination.devices, {});
  devices.push_back(machine.cpu());
  results::ResultFile file = devices::new_result_file(machine, devices);
  file.suite = "doctor";
  auto& facts = file.diagnosis.facts;
  facts["host"] = host_facts(platform);
  facts["host"].set("data_dir_given", !examination.data_dir.empty());
  rules::set_if_known(facts["host"], "expected_card", examination.expected_card);
  if (examination.devices.look() != devices::Look::cpu_only) facts["software"] = software_facts(machine);
  for (const Survey::Device& card : cards)
    rules::set_if_known(facts[card.info.id], "problem", runner::without_folders(card.problem));
  return file;
}

}  // namespace

results::ResultFile examine(const Platform& platform, const Examination& examination) {
  std::vector<Case> on_host = examination.probe_host ? host_probes() : std::vector<Case>{};
  if (!examination.data_dir.empty()) std::ranges::move(disk_probes(examination.data_dir), std::back_inserter(on_host));
  const devices::Machine machine = runner::inspect_machine(platform, examination.devices.look(), examination.devices);
  results::ResultFile file = describe(platform, machine, examination);
  auto& facts = file.diagnosis.facts;

  const HostCounters before = host_counters(platform);
  io::catch_interrupts();
  try {
    process::LocalTransport watcher;
    const bool watched = facts.contains("software") && read_sensors(watcher, file);
    if (examination.probe_cards) probe_cards(file, platform, examination);
    if (examination.more_load) examination.more_load(file);
    if (watched) read_sensors(watcher, file);
    if (!on_host.empty()) run_probes(file, machine.cpu(), on_host, examination);
    file.complete = true;
  } catch (const io::Interrupted&) {
    io::log_warning("interrupted, so some checks were not made");
  }
  io::show_status("");
  add_counter_facts(facts["host"], before, host_counters(platform));
  for (const DeviceInfo& device : file.devices) {
    if (device.is_gpu()) rules::merge(facts[device.id], bus_facts(platform, device));
  }
  return file;
}

void require_named(const Examination& examination, const results::ResultFile& file) {
  // A card that cannot even be numbered may be the one that was named, and is a finding.
  const auto unnumbered = [](const DeviceInfo& device) { return device.is_gpu() && !DeviceId::parse(device.id); };
  if (std::ranges::none_of(file.devices, unnumbered)) devices::require_named(examination.devices, file.devices);
}

}  // namespace gpubench::doctor
