#include "doctor/examine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "doctor/facts.hpp"
#include "doctor/probes.hpp"
#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "results/result_json.hpp"
#include "results/wording.hpp"
#include "runner/hide_folders.hpp"
#include "runner/local_runner.hpp"
#include "system/host.hpp"

namespace gpubench::doctor {
namespace {

constexpr double kNvmlTimeoutS = 60;

// Unlike a run, this wants the cards that cannot be used too.
std::vector<cuda::Gpu> chosen_cards(const runner::Machine& machine, const runner::DeviceChoice& choice) {
  const std::vector<cuda::Gpu>& all = machine.survey.gpus;
  const auto named = [&](const std::string& id) { return std::ranges::count(choice.ids, id) > 0; };
  // If CUDA sees no card, no number can name one, and the cause is what the user came for.
  const bool numbered = std::ranges::any_of(all, [](const cuda::Gpu& gpu) { return gpu.info.id.starts_with("cuda:"); });
  if (choice.ids.empty() || (!all.empty() && (named("all") || !numbered))) return all;
  std::vector<cuda::Gpu> chosen;
  for (const cuda::Gpu& gpu : all) {
    if (named(gpu.info.id)) chosen.push_back(gpu);
  }
  for (const std::string& id : choice.ids) {
    if (id == "cpu" || std::ranges::any_of(chosen, [&](const cuda::Gpu& gpu) { return gpu.info.id == id; })) continue;
    throw UnusableDevice(
        fmt::format("there is no {}; `gpubench devices` lists what is here", id == "all" ? "GPU" : id));
  }
  return chosen;
}

Params software_facts(const runner::Machine& machine, const Platform& platform) {
  Params facts;
  const cuda::Survey& survey = machine.survey;
  if (survey.driver_cuda_version > 0) facts.set("driver_cuda", runner::cuda_version_text(survey.driver_cuda_version));
  if (survey.runtime_version > 0) facts.set("runtime_cuda", runner::cuda_version_text(survey.runtime_version));
  set_if_known(facts, "kernel_module", system::host_info(platform).driver);
  set_if_known(facts, "problem", runner::without_folders(survey.problem));
  for (const cuda::LibraryInfo& library : machine.libraries) {
    set_if_known(facts, library.name, library.version);
    set_if_known(facts, library.name + "_problem", runner::without_folders(library.problem, library.path));
  }
  facts.set("environment", runner::without_folders(notable_environment()));
  return facts;
}

void merge(Params& into, const Params& more) {
  for (const auto& [name, value] : more.entries()) into.set(name, value);
}

// NVML's facts, from a worker that stays through the probes. If the driver hangs or crashes it, they are left out.
class Watcher {
 public:
  explicit Watcher(results::ResultFile& file) : file_(file) {
    io::Json addresses = io::Json::object();
    for (const DeviceInfo& device : file.devices) {
      if (device.is_gpu()) addresses[device.id] = device.pci_address;
    }
    worker_.emplace("watch");
    ask(addresses);
  }

  void finish() { ask(io::Json::object()); }

 private:
  void ask(const io::Json& request) {
    if (!worker_) return;
    try {
      worker_->send(request);
      const io::Json reply = worker_->receive(kNvmlTimeoutS);
      for (const auto& [subject, facts] : reply.items())
        merge(file_.diagnosis.facts[subject], results::decode<Params>(facts));
    } catch (const runner::WorkerLost& lost) {
      io::log_warning(fmt::format("while reading the cards' sensors, {}", lost.what()));
      worker_.reset();
    }
  }

  results::ResultFile& file_;
  std::optional<runner::Worker> worker_;
};

// Of a probe that repeats, the last run counts, unless an earlier one went wrong.
void run_probes(results::ResultFile& file, const DeviceInfo& device, const std::vector<Case>& probes,
                const Examination& examination) {
  const auto show = [](const Case& probe, const DeviceInfo& on, std::string_view stage) {
    io::show_status(fmt::format("{} {}: {}", on.id, stage, results::case_title(probe.id)));
  };
  // A fault is a finding here, whatever caused it.
  runner::LocalRunner runner({device}, {.max_temperature_c = examination.max_temperature_c, .retry = false});
  std::vector<Result>& results = file.results;
  for (const Case& probe : probes) {
    const bool repeat = !results.empty() && results.back().id == probe.id && results.back().device == device.id;
    if (repeat && results.back().status != Status::ok) continue;
    if (!repeat) io::log_info(fmt::format("{}: {}", device.id, results::case_title(probe.id)));
    Result result = runner.run({probe, {0}}, show).front();
    (repeat ? results.back() : results.emplace_back()) = std::move(result);
  }
}

void probe_cards(results::ResultFile& file, const Examination& examination) {
  for (const DeviceInfo& device : file.devices) {
    if (!device.is_gpu() || file.diagnosis.facts[device.id].has("problem")) continue;
    try {
      run_probes(file, device, card_probes(device), examination);
    } catch (const UnusableDevice& error) {
      file.diagnosis.facts[device.id].set("problem", runner::without_folders(error.what()));
    }
  }
}

results::ResultFile describe(const Platform& platform, const runner::Machine& machine, const Examination& examination) {
  const std::vector<cuda::Gpu> cards = chosen_cards(machine, examination.devices);
  std::vector<DeviceInfo> devices(cards.size());
  std::ranges::transform(cards, devices.begin(), &cuda::Gpu::info);
  devices.push_back(machine.cpu);
  results::ResultFile file = runner::new_result_file(machine, devices);
  file.suite = "doctor";
  auto& facts = file.diagnosis.facts;
  facts["host"] = host_facts(platform);
  facts["host"].set("data_dir_given", !examination.data_dir.empty());
  set_if_known(facts["host"], "expected_card", examination.expected_card);
  if (examination.devices.look() != runner::Look::cpu_only) facts["software"] = software_facts(machine, platform);
  for (const cuda::Gpu& card : cards)
    set_if_known(facts[card.info.id], "problem", runner::without_folders(card.problem));
  return file;
}

}  // namespace

results::ResultFile examine(const Platform& platform, const Examination& examination) {
  std::vector<Case> on_host = examination.probe_host ? host_probes() : std::vector<Case>{};
  if (!examination.data_dir.empty()) std::ranges::move(disk_probes(examination.data_dir), std::back_inserter(on_host));
  const runner::Machine machine = runner::inspect_machine(platform, examination.devices.look());
  results::ResultFile file = describe(platform, machine, examination);
  auto& facts = file.diagnosis.facts;

  const HostCounters before = host_counters(platform);
  io::catch_interrupts();
  try {
    std::optional<Watcher> watcher;
    if (facts.contains("software")) watcher.emplace(file);
    if (examination.probe_cards) probe_cards(file, examination);
    if (watcher) watcher->finish();
    if (!on_host.empty()) run_probes(file, machine.cpu, on_host, examination);
    file.complete = true;
  } catch (const io::Interrupted&) {
    io::log_warning("interrupted, so some checks were not made");
  }
  io::show_status("");
  add_counter_facts(facts["host"], before, host_counters(platform));
  for (const DeviceInfo& device : file.devices) {
    if (device.is_gpu()) merge(facts[device.id], bus_facts(platform, device.pci_address));
  }
  return file;
}

}  // namespace gpubench::doctor
