// doctor --against
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "doctor/diagnose.hpp"
#include "io/units.hpp"
#include "results/identity.hpp"
#include "results/rates.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::doctor {
namespace {

constexpr double kNoise = 0.05;

// The counterpart of one of our devices, or null.
const DeviceInfo* counterpart(const DeviceInfo& device, const results::ResultFile& saved) {
  auto found = std::ranges::find(saved.devices, device.id, &DeviceInfo::id);
  if (found == saved.devices.end() && device.is_gpu()) found = std::ranges::find_if(saved.devices, &DeviceInfo::is_gpu);
  return found != saved.devices.end() ? &*found : nullptr;
}

void add_measurement(std::vector<results::Difference>& found, const Result& ours, const DeviceInfo* other,
                     const results::ResultFile& saved) {
  const std::string identity = results::identity_of(ours.workload, ours.params);
  // `run` files a probe of the host under whichever device it was given.
  if (ours.workload != "host" && other == nullptr) return;
  for (const Result& theirs : ours.workload == "host" ? saved.results : results::own_results(*other, saved.results)) {
    if (theirs.status != Status::ok || results::identity_of(theirs.workload, theirs.params) != identity) continue;
    results::Difference difference{results::case_title(ours), ours.device, std::string(results::name_of(ours.status)),
                                   results::metric_text(theirs.headline, results::headline_of(theirs))};
    if (ours.status == Status::ok) {
      const double ratio = results::headline_of(ours) / results::headline_of(theirs);
      difference.here = results::metric_text(ours.headline, results::headline_of(ours));
      difference.relative_speed = results::is_better_lower(ours.headline) ? 1 / ratio : ratio;
      if (!std::isfinite(std::log(ratio)) || std::abs(std::log(ratio)) < kNoise) return;
    }
    found.push_back(difference);
    return;
  }
}

// What changes from one minute to the next, or was only asked for, says nothing about the machine.
bool is_passing(std::string_view fact) {
  return fact.starts_with("new_") || fact == "idle_temperature_c" || fact == "memory_available_bytes" ||
         fact == "swap_used_bytes" || fact == "steal_percent" || fact == "memory_used_percent" ||
         fact == "pcie_replays" || fact == "expected_card" || fact == "data_dir_given";
}

std::string bytes_text(std::int64_t bytes) { return bytes > 0 ? io::human_bytes(static_cast<double>(bytes)) : ""; }

// By name, as text.
using Description = std::map<std::string, std::string>;

void add_facts(Description& description, const results::ResultFile& file, std::string_view subject) {
  const auto facts = file.diagnosis.facts.find(subject);
  if (facts == file.diagnosis.facts.end()) return;
  for (const auto& [name, value] : facts->second.entries()) {
    if (!is_passing(name)) description[name] = to_text(value).empty() ? "none" : to_text(value);
  }
}

Description describe_host(const results::ResultFile& file) {
  const results::HostInfo& host = file.host;
  Description description{{"cpu", host.cpu},
                          {"cores", host.cores > 0 ? std::to_string(host.cores) : ""},
                          {"memory", bytes_text(host.memory_bytes)},
                          {"kernel", host.kernel},
                          {"virtualisation", host.virtualisation},
                          {"driver", host.driver}};
  if (file.diagnosis.facts.contains("host"))
    description.insert({{"cpu_limit", "none"}, {"memory_limit_bytes", "none"}});
  add_facts(description, file, "host");
  add_facts(description, file, "software");
  return description;
}

Description describe_card(const results::ResultFile& file, const DeviceInfo& device) {
  Description description{
      {"name", device.name},
      {"api", device.api()},
      {"sm_count", device.sm_count > 0 && !device.sm_count_assumed ? std::to_string(device.sm_count) : ""},
      {"memory", bytes_text(device.memory_bytes)}};
  for (const Result& result : file.results) {
    const Value* kind = result.params.find("kind");
    if (result.device != device.id || kind == nullptr || to_text(*kind) != "h2d" || !result.telemetry) continue;
    const Telemetry& seen = *result.telemetry;
    if (seen.pcie_generation && seen.pcie_width)
      description["link"] = fmt::format("Gen {} x{}", *seen.pcie_generation, *seen.pcie_width);
  }
  add_facts(description, file, device.id);
  return description;
}

// What only one side knows is no difference.
void add_settings(std::vector<results::Difference>& found, const std::string& device, const Description& ours,
                  const Description& theirs) {
  for (const auto& [name, here] : ours) {
    const auto there = theirs.find(name);
    if (there != theirs.end() && !here.empty() && !there->second.empty() && here != there->second)
      found.push_back({name, device, here, there->second});
  }
}

// What either machine's rules found and the other's passed, such as CPU steal or throttling.
void add_findings(std::vector<results::Difference>& found, const results::ResultFile& here,
                  const results::ResultFile& saved) {
  const auto passes = [](const results::ResultFile& file, const results::Finding& finding) {
    return std::ranges::count(file.diagnosis.passed, finding.id, &results::Check::id) > 0;
  };
  for (const results::Finding& finding : here.diagnosis.findings) {
    if (passes(saved, finding))
      found.push_back({"check " + finding.id, finding.device, std::string(name_of(finding.severity)), "passed"});
  }
  for (const results::Finding& finding : saved.diagnosis.findings) {
    if (passes(here, finding))
      found.push_back({"check " + finding.id, finding.device, "passed", std::string(name_of(finding.severity))});
  }
}

}  // namespace

std::vector<results::Difference> differences(const results::ResultFile& here, const results::ResultFile& saved) {
  std::vector<results::Difference> found;
  for (const DeviceInfo& device : here.devices) {
    for (const Result& result : here.results) {
      if (result.device == device.id) add_measurement(found, result, counterpart(device, saved), saved);
    }
  }
  // A probe that gave no measurement here is the largest difference of all.
  std::ranges::stable_sort(found, std::greater(), [](const results::Difference& it) {
    return std::abs(std::log(it.relative_speed.value_or(0)));
  });
  add_findings(found, here, saved);
  for (const DeviceInfo& device : here.devices) {
    const DeviceInfo* other = counterpart(device, saved);
    if (device.is_gpu() && other != nullptr)
      add_settings(found, device.id, describe_card(here, device), describe_card(saved, *other));
  }
  add_settings(found, "", describe_host(here), describe_host(saved));
  return found;
}

}  // namespace gpubench::doctor
