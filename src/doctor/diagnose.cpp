#include "doctor/diagnose.hpp"

#include <algorithm>
#include <utility>
#include "devices/registry.hpp"
#include "rules/rules.hpp"

namespace gpubench::doctor {
namespace {

using rules::Rule;
using rules::Subject;

void apply(const Rule& rule, const Subject& subject, const std::string& device, results::Diagnosis& diagnosis) {
  const std::string id(rule.id);
  try {
    rules::Verdict verdict = rule.judge(subject);
    if (auto* finding = std::get_if<results::Finding>(&verdict)) {
      finding->id = id;
      finding->device = device;
      if (finding->blame == results::Blame::unclear) finding->blame = rule.blame;
      diagnosis.findings.push_back(std::move(*finding));
    } else {
      diagnosis.passed.push_back({id, device, std::get<rules::Passed>(verdict).detail});
    }
  } catch (const rules::NotChecked& unchecked) {
    diagnosis.not_checked.push_back({id, device, unchecked.why});
  }
}

void examine_card(const Subject& card, results::Diagnosis& diagnosis) {
  const bool working = !card.text("problem");
  for (const auto group : {card.vendor.card_rules, rules::probe_rules(), rules::card_rules(), rules::link_rules(),
                           rules::feeding_rules()}) {
    for (const Rule& rule : group) {
      if (working || !rule.needs_working_card) {
        apply(rule, card, card.device.id, diagnosis);
      } else {
        diagnosis.not_checked.push_back({std::string(rule.id), card.device.id, "the card cannot be used"});
      }
    }
  }
}

}  // namespace

results::Diagnosis diagnose(const results::ResultFile& file) {
  results::Diagnosis diagnosis{.facts = file.diagnosis.facts};
  const auto listed_cpu = std::ranges::find(file.devices, "cpu", &DeviceInfo::id);
  const DeviceInfo cpu = listed_cpu != file.devices.end() ? *listed_cpu : DeviceInfo{.id = "cpu"};
  const Subject host(file, cpu, "host", devices::vendor_of(cpu));
  const Rule expectation{"expected_card", rules::judge_expectation};
  const bool expects = host.text("expected_card").has_value();

  for (const DeviceInfo& device : file.devices) {
    if (!device.is_gpu()) continue;
    const Subject card(file, device, device.id, devices::vendor_of(device));
    if (expects) apply(expectation, card, device.id, diagnosis);
    examine_card(card, diagnosis);
  }
  if (std::ranges::none_of(file.devices, &DeviceInfo::is_gpu)) {
    if (expects) apply(expectation, host, "", diagnosis);
    const bool looked = file.diagnosis.facts.contains("software");
    diagnosis.not_checked.push_back({"cards", "", looked ? "no card was found" : "only the CPU was chosen"});
  }
  for (const Rule& rule : rules::host_rules()) apply(rule, host, "", diagnosis);
  for (const Driver* driver : devices::drivers()) {
    const rules::Vendor* vendor = driver->vendor_rules();
    if (vendor == nullptr || !file.diagnosis.facts.contains("software")) continue;
    for (const Rule& rule : vendor->software_rules) apply(rule, {file, cpu, "software", *vendor}, "", diagnosis);
  }

  std::ranges::stable_sort(diagnosis.findings, {}, [](const results::Finding& it) {
    return std::pair(it.severity, -it.cost_percent.value_or(0));
  });
  return diagnosis;
}

bool has_fault(const results::Diagnosis& diagnosis) {
  return std::ranges::count(diagnosis.findings, results::Severity::fault, &results::Finding::severity) > 0;
}

}  // namespace gpubench::doctor
