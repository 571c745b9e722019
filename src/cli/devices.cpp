// `gpubench devices`
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/command.hpp"
#include "devices/topology.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/result_json.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"
#include "runner/machine.hpp"

namespace gpubench::cli {
namespace {

template <class Item>
std::vector<Item> of_all_drivers(const devices::Machine& machine, std::vector<Item> Survey::*list) {
  std::vector<Item> all;
  for (const Survey& survey : machine.surveys) std::ranges::copy(survey.*list, std::back_inserter(all));
  return all;
}

io::Json as_json(const devices::Machine& machine) {
  io::Json devices = io::Json::array();
  for (const auto& [info, problem, named_only] : of_all_drivers(machine, &Survey::devices)) {
    io::Json& device = devices.emplace_back(results::encode(info));
    device["usable"] = problem.empty();
    if (info.is_gpu()) device["default"] = problem.empty() && devices::is_default(machine, info);
    if (!problem.empty()) device["problem"] = problem;
  }
  io::Json libraries = io::Json::array();
  for (const auto& [name, version, path, problem] : of_all_drivers(machine, &Survey::libraries)) {
    io::Json& library = libraries.emplace_back(io::Json{{"name", name}});
    if (!version.empty()) library["version"] = version;
    if (!path.empty()) library["path"] = path;
    if (!problem.empty()) library["problem"] = problem;
  }
  io::Json json = {{"devices", devices}, {"libraries", libraries}, {"host", results::encode(machine.host)}};
  for (const Survey& survey : machine.surveys) {
    if (!survey.api_version.empty()) json["driver_" + survey.scheme + "_version"] = survey.api_version;
    if (!survey.problem.empty()) json[survey.scheme + "_problem"] = survey.problem;
  }
  return json;
}

std::string details_of(const DeviceInfo& device) {
  std::vector<std::string> facts;
  if (device.threads > 0) facts.push_back(io::counted(static_cast<std::size_t>(device.threads), "thread"));
  if (!device.architecture().empty()) facts.push_back(device.architecture());
  if (const std::string units = results::units_text(device); !units.empty()) facts.push_back(units);
  if (device.mig) facts.emplace_back("a MIG slice");
  if (device.integrated) facts.push_back(results::kind_text(device));
  if (!device.pci_address.empty()) facts.push_back(fmt::format("PCI {}", device.pci_address));
  return io::joined(facts);
}

// Each once, however many APIs drive it.
std::vector<DeviceInfo> cards_of(const devices::Machine& machine) {
  std::vector<DeviceInfo> cards;
  for (const Survey::Device& gpu : machine.gpus()) {
    const auto is_twin = [&](const DeviceInfo& card) { return card.is_twin_of(gpu.info); };
    if (!gpu.info.software && std::ranges::none_of(cards, is_twin)) cards.push_back(gpu.info);
  }
  return cards;
}

std::string as_text(const devices::Machine& machine, const std::string& format) {
  results::Table devices{{{"Device"}, {"Name"}, {"Card"}, {"Memory", results::Align::right}, {"Usable"}, {"Details"}}};
  for (const auto& [info, problem, named_only] : of_all_drivers(machine, &Survey::devices)) {
    const bool must_be_named = info.is_gpu() && !devices::is_default(machine, info);
    devices.rows.push_back({{info.id, info.name, info.card,
                             info.memory_bytes > 0 ? io::human_bytes(static_cast<double>(info.memory_bytes)) : "",
                             !problem.empty() ? "no"
                             : must_be_named  ? "if named"
                                              : "yes",
                             details_of(info)}});
    if (!problem.empty()) devices.rows.back().notes = {problem};
    if (!info.software)
      std::ranges::move(texts_of(results::warnings_about(info)), std::back_inserter(devices.rows.back().notes));
  }
  results::drop_empty_columns(devices);
  std::string text = results::render(devices, format);
  if (cards_of(machine).empty()) text += results::render_line(fmt::format("No GPU: {}", machine.problem()), format);

  results::Table libraries{{{"Library"}, {"Version"}, {"Found at"}}};
  if (!machine.host.driver.empty()) libraries.rows.push_back({{"driver", machine.host.driver}});
  for (const auto& [name, version, path, problem] : of_all_drivers(machine, &Survey::libraries)) {
    libraries.rows.push_back({{name, version.empty() ? "not found" : version, path}});
    if (!problem.empty()) libraries.rows.back().notes = {problem};
  }
  results::drop_empty_columns(libraries);
  return text + '\n' + results::render(libraries, format);
}

std::string with_topology(const devices::Machine& machine, const Platform& platform, const std::string& format) {
  const std::vector<DeviceInfo> gpus = cards_of(machine);
  const Topology topology = devices::read_topology(platform, gpus);
  if (format == "json") {
    io::Json json = as_json(machine);
    json["topology"] = devices::topology_json(topology);
    return io::json_text(json);
  }
  if (!gpus.empty()) return devices::format_topology(topology, format);
  return results::render_line(fmt::format("No GPU, so there are no links to draw: {}", machine.problem()), format);
}

int devices(const Arguments& arguments, const Platform& platform) {
  const devices::Machine machine = runner::inspect_machine(platform, devices::Look::everything);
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
