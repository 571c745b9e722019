// What `inspect`, `burn` and `doctor` concluded, and the evidence that a seller can check it by.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "io/text.hpp"
#include "io/units.hpp"
#include "report/html.hpp"
#include "report/plot.hpp"
#include "report/sections.hpp"
#include "results/teams.hpp"
#include "results/wording.hpp"

namespace gpubench::report {
namespace {

using Tone = Banner::Tone;

struct Outcome {
  Tone tone = Tone::doubt;
  std::string word = "NOT TESTED", detail;
};

// Each file once.
std::vector<const results::ResultFile*> featured_files(const ReportData& data) {
  std::vector<const results::ResultFile*> files;
  for (const Run& run : data.featured) {
    if (files.empty() || files.back() != run.file) files.push_back(run.file);
  }
  return files;
}

std::string_view fault_name(Cause cause) {
  switch (cause) {
    case Cause::bad_memory: return "bad memory";
    case Cause::hardware_fault: return "uncorrectable errors";
    case Cause::wrong_answer: return "wrong answers";
    case Cause::overheated: return "overheated";
    case Cause::device_lost: return "fell off the bus";
    case Cause::timeout: return "hung";
    default: return "stopped";
  }
}

Outcome burn_outcome(const results::ResultFile& file, const Result& burn) {
  if (burn.status == Status::skipped) return {.detail = burn.reason};
  const Telemetry sensors = burn.telemetry.value_or(Telemetry{});
  std::string load = sensors.series.empty() ? "" : io::human_seconds(sensors.series.back().time_s) + " under load";
  if (!load.empty() && sensors.temperature_c) load += fmt::format(", at up to {:.0f} \u00b0C", *sensors.temperature_c);
  if (burn.status == Status::failed)
    return {Tone::fault, "FAULT", load.empty() ? burn.reason : fmt::format("After {}: {}", load, burn.reason)};
  return {file.complete ? Tone::good : Tone::doubt, file.complete ? "PASS" : "PASS SO FAR",
          fmt::format("No wrong bit{}. It sustained {}.", load.empty() ? "" : " in " + load, quoted_rate(burn))};
}

Outcome memory_outcome(const results::ResultFile& file, const Result& burn) {
  if (burn.cause == Cause::bad_memory) return {Tone::fault, "FAULT", burn.reason};
  const double rounds = results::metric_of(burn.metrics, "memory_rounds").value_or(0);
  if (rounds < 1) return {.detail = "The burn-in ended before a result."};
  Outcome outcome = burn_outcome(file, burn);
  outcome.detail = fmt::format("No wrong bit in {:.0f} round{} over {}.", rounds, rounds == 1 ? "" : "s",
                               io::human_bytes(results::metric_of(burn.metrics, "memory_tested_bytes").value_or(0)));
  return outcome;
}

Outcome rule_outcome(const results::Diagnosis& diagnosis, const std::string& device, std::string_view rule) {
  const auto is_it = [&](const auto& one) { return one.id == rule && one.device == device; };
  if (const auto found = std::ranges::find_if(diagnosis.findings, is_it); found != diagnosis.findings.end()) {
    const bool is_fault = found->severity == results::Severity::fault;
    return {is_fault ? Tone::fault : Tone::doubt, is_fault ? "FAULT" : "NOTED",
            fmt::format("{}: {}", found->summary, found->evidence)};
  }
  if (const auto found = std::ranges::find_if(diagnosis.passed, is_it); found != diagnosis.passed.end())
    return {Tone::good, "PASS", found->detail};
  const auto found = std::ranges::find_if(diagnosis.not_checked, is_it);
  return {.detail = found != diagnosis.not_checked.end() ? found->detail : ""};
}

Outcome cases_outcome(const results::ResultFile& file, const DeviceInfo& device) {
  std::map<Status, std::size_t> counts;
  std::string failure;
  for (const Result& result : file.results) {
    if (is_burn(result) || !results::is_listed_under(result, device)) continue;
    if (counts[result.status]++ == 0 && result.status == Status::failed)
      failure = fmt::format(" {}: {}", results::case_title(result), result.reason);
  }
  const std::string detail = fmt::format("{} verified, {} failed, {} skipped.{}", counts[Status::ok],
                                         counts[Status::failed], counts[Status::skipped], failure);
  if (!failure.empty()) return {Tone::fault, "FAULT", detail};
  return counts[Status::ok] > 0 ? Outcome{Tone::good, "PASS", detail} : Outcome{.detail = detail};
}

Banner inspection_banner(const results::ResultFile& file) {
  const results::Verdict verdict = *file.verdict;
  Banner banner{.tone = verdict == results::Verdict::keep          ? Tone::good
                        : verdict == results::Verdict::return_card ? Tone::fault
                                                                   : Tone::doubt,
                .reasons = file.reasons};
  results::Devices judged;
  std::vector<std::string> each;
  for (const DeviceInfo& device : file.devices) {
    const auto own = file.verdicts.find(device.id);
    if (own == file.verdicts.end()) continue;
    if (own->second == verdict) judged.push_back(&device);
    each.push_back(fmt::format("{} ({}): {}", device.id, device.name, results::verdict_text(own->second)));
  }
  banner.title =
      fmt::format("{}{}{}", results::verdict_text(verdict), judged.empty() ? "" : ": ", results::team_name(judged));
  if (each.size() > 1) banner.reasons.push_back(io::joined(each, "; "));
  return banner;
}

Banner burn_banner(const results::ResultFile& file, const Result& burn) {
  const Outcome outcome = burn_outcome(file, burn);
  const results::Devices team = results::team_of(file, burn);
  const DeviceInfo& device = *team.front();
  Banner banner{outcome.tone, fmt::format("{}: burn-in of {}", outcome.word, device.name), texts_of(burn.warnings)};
  if (burn.status == Status::failed) banner.title = fmt::format("FAULT, {}: {}", fault_name(burn.cause), device.name);
  if (file.devices.size() > 1) banner.title += ", " + results::rank_name(device);
  banner.reasons.insert(banner.reasons.begin(), outcome.detail);
  return banner;
}

Banner doctor_banner(const results::ResultFile& file) {
  constexpr std::size_t kMostReasons = 5;
  Banner banner;
  std::vector<std::string> counts;
  for (const results::Severity severity : {results::Severity::fault, results::Severity::warning}) {
    std::size_t count = 0;
    for (const results::Finding& finding : file.diagnosis.findings) {
      if (finding.severity != severity) continue;
      ++count;
      if (severity == results::Severity::fault) banner.tone = Tone::fault;
      if (banner.reasons.size() < kMostReasons) banner.reasons.push_back(finding.summary);
    }
    if (count > 0) counts.push_back(io::counted(count, results::name_of(severity)));
  }
  if (counts.empty() && file.complete) banner.tone = Tone::good;
  banner.title = fmt::format("Doctor found {}{}", counts.empty() ? "no fault" : io::joined(counts, " and "),
                             file.complete ? "" : " so far");
  return banner;
}

std::string identity_panel(const results::ResultFile& file, const DeviceInfo& device) {
  const auto fact = [&](std::string_view name) {
    const auto facts = file.diagnosis.facts.find(results::rank_name(device));
    const Value* value = facts != file.diagnosis.facts.end() ? facts->second.find(name) : nullptr;
    return value != nullptr ? to_text(*value) : "";
  };
  return html::panel("The device",
                     html::fields({{"Listed as", {file.expected}},
                                   {"Calls itself", {device.name}},
                                   {"Has", description_of(device)},
                                   {"PCI device id", {fact("pci_device_id")}},

                                   {"Installed as",
                                    {results::rank_name(device), device.pci_address,
                                     file.host.driver.empty() ? "" : "driver " + file.host.driver}},
                                   {"Tested",
                                    {file.started, file.build.version.empty() ? "" : "gpubench " + file.build.version,
                                     file.build.commit}}}));
}

std::string tests_panel(const results::ResultFile& file, const DeviceInfo& device, const Result* burn) {
  std::vector<std::pair<const char*, Outcome>> tests;
  if (file.verdict && device.is_gpu()) {
    tests.emplace_back("Identity", rule_outcome(file.diagnosis, device.id, "identity"));
    tests.emplace_back("Link", rule_outcome(file.diagnosis, device.id, "pcie_link"));
  }
  tests.emplace_back("Memory test", burn != nullptr ? memory_outcome(file, *burn) : Outcome{});
  if (burn == nullptr || burn->cause != Cause::bad_memory)
    tests.emplace_back("Burn-in", burn != nullptr ? burn_outcome(file, *burn) : Outcome{});
  if (file.verdict && device.is_gpu()) tests.emplace_back("Speed", rule_outcome(file.diagnosis, device.id, "speed"));
  if (file.verdict) tests.emplace_back("Benchmarks", cases_outcome(file, device));
  std::string rows;
  for (const auto& [name, outcome] : tests) {
    const std::string word = html::text("span", fmt::format("outcome {}", class_of(outcome.tone)), outcome.word);
    rows += html::element("tr", "",
                          html::text("th", "", name) +
                              html::element("td", "", fmt::format("{} {}", word, io::xml_escaped(outcome.detail))));
  }
  return html::panel("Tests", html::element("table", "", rows));
}

std::string errors_panel(const Result* burn) {
  if (burn == nullptr || !burn->telemetry) return "";
  std::vector<Plot::Point> points = {{0, 0}};
  for (const SensorReading& reading : burn->telemetry->series) {
    if (reading.errors) points.push_back({reading.time_s, static_cast<double>(*reading.errors)});
  }
  if (points.back().y == 0) return "";
  return html::panel("Wrong words so far",
                     draw({.x = {.title = "Seconds of burn-in", .from_zero = true},
                           .y = {.title = "Words", .from_zero = true},
                           .series = {{.colour = 4, .style = Plot::Style::line, .points = std::move(points)}}}));
}

}  // namespace

bool is_burn(const Result& result) { return result.workload == "burn"; }

std::string_view class_of(Tone tone) { return tone == Tone::fault ? "fault" : tone == Tone::good ? "good" : "doubt"; }

std::vector<Banner> banners_of(const ReportData& data) {
  std::vector<Banner> banners;
  for (const results::ResultFile* file : featured_files(data)) {
    if (file->verdict) {
      banners.push_back(inspection_banner(*file));
      continue;
    }
    for (const Result& result : file->results) {
      if (is_burn(result)) banners.push_back(burn_banner(*file, result));
    }
    if (!file->diagnosis.facts.empty()) banners.push_back(doctor_banner(*file));
  }
  std::ranges::stable_sort(banners, {}, &Banner::tone);
  return banners;
}

std::string evidence_section(const ReportData& data) {
  std::string section;
  for (const results::ResultFile* file : featured_files(data)) {
    for (const DeviceInfo& device : file->devices) {
      const auto found = std::ranges::find_if(file->results, [&](const Result& result) {
        return is_burn(result) && results::team_of(*file, result).front() == &device;
      });
      const Result* burn = found != file->results.end() ? &*found : nullptr;
      if (burn == nullptr && !file->verdicts.contains(device.id)) continue;
      section += html::element("div", "grid fit",
                               tests_panel(*file, device, burn) + identity_panel(*file, device) + errors_panel(burn));
    }
  }
  if (section.empty()) return "";
  return section +
         html::note(
             "The memory test writes patterns to the device's free memory and reads them back. The burn-in repeats "
             "one matrix product, checked in fp64, and compares every bit. A sound device gets no word wrong in "
             "either.");
}

}  // namespace gpubench::report
