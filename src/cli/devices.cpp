// `gpubench devices`
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backend/cpu/cpu_backend.hpp"
#include "cli/command.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/result_json.hpp"
#include "results/table.hpp"
#include "runner/machine.hpp"
#include "system/topology_output.hpp"

namespace gpubench::cli {
namespace {

std::vector<cuda::Gpu> all_devices(const runner::Machine& machine) {
  std::vector<cuda::Gpu> all = machine.survey.gpus;
  all.push_back({machine.cpu});
  return all;
}

std::vector<cuda::LibraryInfo> all_libraries(const runner::Machine& machine) {
  std::vector<cuda::LibraryInfo> all = machine.libraries;
  if (machine.survey.runtime_version > 0)
    all.insert(all.begin(), {"cuda", runner::cuda_version_text(machine.survey.runtime_version)});
  all.push_back({"onednn", cpu::onednn_version()});
  return all;
}

io::Json as_json(const runner::Machine& machine) {
  io::Json devices = io::Json::array();
  for (const auto& [info, problem] : all_devices(machine)) {
    io::Json& device = devices.emplace_back(results::encode(info));
    device["usable"] = problem.empty();
    if (!problem.empty()) device["problem"] = problem;
  }
  io::Json libraries = io::Json::array();
  for (const auto& [name, version, path, problem] : all_libraries(machine)) {
    io::Json& library = libraries.emplace_back(io::Json{{"name", name}});
    if (!version.empty()) library["version"] = version;
    if (!path.empty()) library["path"] = path;
    if (!problem.empty()) library["problem"] = problem;
  }
  io::Json json = {{"devices", devices}, {"libraries", libraries}, {"host", results::encode(machine.host)}};
  if (machine.survey.driver_cuda_version > 0)
    json["driver_cuda_version"] = runner::cuda_version_text(machine.survey.driver_cuda_version);
  if (!machine.survey.problem.empty()) json["cuda_problem"] = machine.survey.problem;
  return json;
}

std::string details_of(const DeviceInfo& device) {
  std::vector<std::string> facts;
  if (device.threads > 0) facts.push_back(io::counted(static_cast<std::size_t>(device.threads), "thread"));
  if (device.compute_capability > 0)
    facts.push_back(fmt::format("sm_{}, {} SMs", device.compute_capability, device.sm_count));
  if (device.mig) facts.emplace_back("a MIG slice");
  if (device.integrated) facts.emplace_back("shares the host's memory");
  if (!device.pci_address.empty()) facts.push_back(fmt::format("PCI {}", device.pci_address));
  return io::joined(facts);
}

std::string as_text(const runner::Machine& machine, const std::string& format) {
  results::Table devices{{{"Device"}, {"Name"}, {"Card"}, {"Memory", results::Align::right}, {"Usable"}, {"Details"}}};
  for (const auto& [info, problem] : all_devices(machine)) {
    devices.rows.push_back({{info.id, info.name, info.card,
                             info.memory_bytes > 0 ? io::human_bytes(static_cast<double>(info.memory_bytes)) : "",
                             problem.empty() ? "yes" : "no", details_of(info)}});
    if (!problem.empty()) devices.rows.back().notes = {problem};
  }
  results::drop_empty_columns(devices);
  std::string text = results::render(devices, format);
  if (machine.survey.gpus.empty())
    text += results::render_line(fmt::format("No GPU: {}", machine.survey.problem), format);

  results::Table libraries{{{"Library"}, {"Version"}, {"Found at"}}};
  if (!machine.host.driver.empty()) libraries.rows.push_back({{"driver", machine.host.driver}});
  for (const auto& [name, version, path, problem] : all_libraries(machine)) {
    libraries.rows.push_back({{name, version.empty() ? "not found" : version, path}});
    if (!problem.empty()) libraries.rows.back().notes = {problem};
  }
  results::drop_empty_columns(libraries);
  return text + '\n' + results::render(libraries, format);
}

std::string with_topology(const runner::Machine& machine, const Platform& platform, const std::string& format) {
  std::vector<DeviceInfo> gpus;
  gpus.reserve(machine.survey.gpus.size());
  for (const cuda::Gpu& gpu : machine.survey.gpus) gpus.push_back(gpu.info);
  const system::Topology topology = system::read_topology(platform, gpus);
  if (format == "json") {
    io::Json json = as_json(machine);
    json["topology"] = system::topology_json(topology);
    return io::json_text(json);
  }
  if (!gpus.empty()) return format_topology(topology, format);
  return results::render_line(fmt::format("No GPU, so there are no links to draw: {}", machine.survey.problem), format);
}

int devices(const Arguments& arguments, const Platform& platform) {
  const runner::Machine machine = runner::inspect_machine(platform, runner::Look::everything);
  const std::string format = arguments.text("--format");
  if (arguments.has("--topology")) {
    io::print(with_topology(machine, platform, format));
  } else {
    io::print(format == "json" ? io::json_text(as_json(machine)) : as_text(machine, format));
  }
  return kExitSuccess;
}

}  // namespace

Command devices_command() {
  return {.name = "devices",
          .summary = "Show the GPUs and libraries here, usable or not and why",
          .examples = {"gpubench devices", "gpubench devices --topology", "gpubench devices --format json"},
          .options = {{"--topology", "", "Show how the cards are joined: NVLink, PCIe, NUMA and peer access"},
                      format_option({"table", "json", "markdown"})},
          .action = devices};
}

}  // namespace gpubench::cli
