#include "doctor/diagnose.hpp"

#include <algorithm>
#include <utility>

#include "doctor/rules.hpp"

namespace gpubench::doctor {
namespace {

using doctor::Rule;
using doctor::Subject;

void apply(const Rule& rule, const Subject& subject, const std::string& device, results::Diagnosis& diagnosis) {
  const std::string id(rule.id);
  try {
    doctor::Verdict verdict = rule.judge(subject);
    if (auto* finding = std::get_if<results::Finding>(&verdict)) {
      finding->id = id;
      finding->device = device;
      diagnosis.findings.push_back(std::move(*finding));
    } else {
      diagnosis.passed.push_back({id, device, std::get<doctor::Passed>(verdict).detail});
    }
  } catch (const doctor::NotChecked& unchecked) {
    diagnosis.not_checked.push_back({id, device, unchecked.why});
  }
}

void examine_card(const Subject& card, results::Diagnosis& diagnosis) {
  const bool working = !card.text("problem");
  for (const auto rules :
       {doctor::identity_rules(), doctor::card_rules(), doctor::link_rules(), doctor::feeding_rules()}) {
    for (const Rule& rule : rules) {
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
  const Subject host(file, cpu, "host");
  const Rule expectation{"expected_card", doctor::judge_expectation};
  const bool expects = host.text("expected_card").has_value();

  for (const DeviceInfo& device : file.devices) {
    if (!device.is_gpu()) continue;
    const Subject card(file, device, device.id);
    if (expects) apply(expectation, card, device.id, diagnosis);
    examine_card(card, diagnosis);
  }
  if (std::ranges::none_of(file.devices, &DeviceInfo::is_gpu)) {
    if (expects) apply(expectation, host, "", diagnosis);
    const bool looked = file.diagnosis.facts.contains("software");
    diagnosis.not_checked.push_back({"cards", "", looked ? "no NVIDIA card was found" : "only the CPU was chosen"});
  }
  for (const Rule& rule : doctor::host_rules()) apply(rule, host, "", diagnosis);
  if (file.diagnosis.facts.contains("software")) {
    for (const Rule& rule : doctor::software_rules()) apply(rule, host.about("software"), "", diagnosis);
  }

  std::ranges::stable_sort(diagnosis.findings, {}, [](const results::Finding& it) {
    return std::pair(-it.cost_percent.value_or(0), it.severity);
  });
  return diagnosis;
}

bool has_fault(const results::Diagnosis& diagnosis) {
  return std::ranges::count(diagnosis.findings, results::Severity::fault, &results::Finding::severity) > 0;
}

}  // namespace gpubench::doctor
