#include "inspect/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "burn/burn.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/names.hpp"
#include "results/table.hpp"

namespace gpubench::inspect {
namespace {

using results::Blame;
using results::Finding;
using results::ResultFile;
using results::Severity;
using results::Verdict;

constexpr std::size_t kMostReasons = 5;
constexpr std::string_view kTryElsewhere =
    " Inspect it alone, in another slot and on other cables; if this repeats, return it.";

struct Reason {
  Verdict verdict;
  std::string text;
  bool reassures = false;  // Worth saying even if the verdict is another.
};
using Reasons = std::vector<Reason>;

// A bad card is bad in any host, and a bad host may be the cause of whatever is unclear.
int weight_of(Verdict verdict) {
  constexpr std::array kOrder{Verdict::keep, Verdict::undecided, Verdict::fix_host, Verdict::return_card};
  return static_cast<int>(std::ranges::find(kOrder, verdict) - kOrder.begin());
}

Verdict worst_of(const Reasons& reasons) {
  const auto worst = std::ranges::max_element(reasons, {}, [](const Reason& one) { return weight_of(one.verdict); });
  return worst == reasons.end() ? Verdict::undecided : worst->verdict;
}

Verdict verdict_for(const Finding& finding) {
  // These hold the card back, or leave part of it untested. A slow processor, say, does neither.
  constexpr std::array<std::string_view, 8> kAroundTheCard{"pcie_link",       "pcie_replays", "throttling",
                                                           "temperature",     "power_limit",  "application_clocks",
                                                           "other_processes", "memory_use"};
  const bool is_fault = finding.severity == Severity::fault;
  if (finding.severity == Severity::note) return Verdict::keep;
  if (finding.blame == Blame::host)
    return is_fault || std::ranges::count(kAroundTheCard, finding.id) > 0 ? Verdict::fix_host : Verdict::keep;
  return is_fault && finding.blame != Blame::unclear ? Verdict::return_card : Verdict::undecided;
}

std::string sentence(std::string text) {
  if (text.empty()) return text;
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text.ends_with('.') ? text : text + '.';
}

Reason reason_for(const Finding& finding) {
  const Verdict verdict = verdict_for(finding);
  const bool needs_action = verdict == Verdict::fix_host || verdict == Verdict::undecided;
  return {verdict,
          sentence(finding.summary + ": " + finding.evidence) + (needs_action ? " " + sentence(finding.remedy) : "")};
}

Reason failed_burn(const Result& burn) {
  constexpr std::string_view kOverclock = " If it is overclocked, undo that and inspect it again.";
  const auto because = [&](Verdict verdict, std::string_view summary, std::string_view remedy = "") {
    return Reason{verdict, sentence(fmt::format("{}: {}", summary, burn.reason)) + std::string(remedy)};
  };
  switch (burn.cause) {
    case Cause::bad_memory: return because(Verdict::return_card, "The memory is bad", kOverclock);
    case Cause::wrong_answer: return because(Verdict::return_card, "It computes wrong answers", kOverclock);
    case Cause::hardware_fault: return because(Verdict::return_card, "It reports a fault of its own");
    case Cause::overheated: return {Verdict::fix_host, sentence(burn.reason)};
    default: return because(Verdict::undecided, "The burn-in broke off", kTryElsewhere);
  }
}

Reason reason_for(const Result* burn, const DeviceInfo& device) {
  if (burn == nullptr) return {Verdict::undecided, "The memory test and the burn-in did not run."};
  if (burn->status == Status::failed) return failed_burn(*burn);
  if (burn->status == Status::skipped)
    return {Verdict::undecided, sentence("The burn-in did not run: " + burn->reason)};
  const double tested = burn->metrics.at("memory_tested_bytes"), whole = static_cast<double>(device.memory_bytes);
  if (burn->metrics.at("memory_rounds") == 0) return {Verdict::undecided, "The memory test did not finish a round."};
  if (device.is_gpu() && !device.integrated && tested < whole / 2) {
    return {Verdict::undecided,
            fmt::format("Only {} of {} was tested. Stop any program that holds the rest, or raise --memory.",
                        io::human_bytes(tested), io::human_bytes(whole))};
  }
  const double seconds = burn->metrics.at("duration_s");
  const std::optional<double> hottest = burn->telemetry ? burn->telemetry->temperature_c : std::nullopt;
  return {Verdict::keep,
          fmt::format("No wrong bit in {} of burn-in, with a memory test of {}{}.",
                      seconds < 120 ? io::human_seconds(seconds) : fmt::format("{:.0f} minutes", seconds / 60),
                      io::human_bytes(tested), hottest ? fmt::format(", at up to {:.0f} C", *hottest) : ""),
          true};
}

// What the checks that a buyer asks about have seen, or why they could not be made.
void add_checks(Reasons& reasons, const ResultFile& file, const DeviceInfo& device) {
  const auto detail = [&](const std::vector<results::Check>& checks, std::string_view id) -> const std::string* {
    const auto found = std::ranges::find_if(
        checks, [&](const results::Check& check) { return check.id == id && check.device == device.id; });
    return found == checks.end() ? nullptr : &found->detail;
  };
  const std::string_view identity = file.expected.empty() ? "identity" : "expected_card";
  for (const auto& [id, title] : {std::pair<std::string_view, std::string_view>{identity, "Identity"},
                                  {"pcie_link", "Link"},
                                  {"speed", "Speed"}}) {
    if (const std::string* seen = detail(file.diagnosis.passed, id))
      reasons.push_back({Verdict::keep, sentence(fmt::format("{}: {}", title, *seen))});
    if (const std::string* why = detail(file.diagnosis.not_checked, id)) {
      reasons.push_back({id == "expected_card" ? Verdict::undecided : Verdict::keep,
                         sentence(fmt::format("{} was not checked: {}", title, *why))});
    }
  }
}

const Result* burn_of(const ResultFile& file, const DeviceInfo& device) {
  const auto found = std::ranges::find_if(
      file.results, [&](const Result& result) { return result.device == device.id && burn::is_burn(result); });
  return found == file.results.end() ? nullptr : &*found;
}

Reasons reasons_of(const ResultFile& file, const DeviceInfo& device) {
  const Result* const burn = burn_of(file, device);
  const bool burn_failed = burn != nullptr && burn->status == Status::failed;
  const bool lost = std::ranges::any_of(file.results, [&](const Result& result) {
    return result.device == device.id && result.cause == Cause::device_lost;
  });
  Reasons reasons;
  add_checks(reasons, file, device);
  for (const Finding& finding : file.diagnosis.findings) {
    const bool repeats = (finding.id == "probes" && (burn_failed || lost)) ||
                         (finding.id == "temperature" && burn_failed && burn->cause == Cause::overheated);
    if (finding.device == device.id && !repeats) reasons.push_back(reason_for(finding));
  }
  if (burn == nullptr && lost) {
    reasons.insert(reasons.begin(),
                   {Verdict::undecided, fmt::format("It fell off the bus under load.{}", kTryElsewhere)});
  } else if (burn != nullptr || weight_of(worst_of(reasons)) < weight_of(Verdict::fix_host)) {
    reasons.insert(reasons.begin(), reason_for(burn, device));
  }
  const auto right = std::ranges::count_if(file.results, [&](const Result& result) {
    return result.device == device.id && result.status == Status::ok && !burn::is_burn(result);
  });
  if (right > 0) reasons.push_back({Verdict::keep, io::counted(right, "benchmark") + " gave the right answers."});
  return reasons;
}

// `doctor` takes a failed burn-in for one more failed probe, and advises a burn-in for any.
void amend_probe_findings(ResultFile& file) {
  const auto is_about_probes = [](const Finding& finding) {
    return finding.id == "probes" || finding.id == "host_probes";
  };
  std::erase_if(file.diagnosis.findings, [&](const Finding& finding) {
    return is_about_probes(finding) && std::ranges::none_of(file.results, [&](const Result& result) {
             return result.status == Status::failed && !burn::is_burn(result) &&
                    result.device == (finding.device.empty() ? "cpu" : finding.device);
           });
  });
  for (Finding& finding : file.diagnosis.findings) {
    if (is_about_probes(finding))
      finding.remedy = "undo any overclock. If the burn-in passed, this may be a bug in gpubench";
  }
}

}  // namespace

void judge(ResultFile& file, const std::vector<DeviceInfo>& inspected) {
  amend_probe_findings(file);
  Reasons shared;
  for (const Finding& finding : file.diagnosis.findings) {
    if (finding.device.empty() && verdict_for(finding) != Verdict::keep) shared.push_back(reason_for(finding));
  }
  if (!file.complete) shared.push_back({Verdict::undecided, "The inspection was stopped before its end."});

  // Of equal weight, every device's first reason comes before any device's second.
  std::vector<std::pair<std::size_t, Reason>> ranked;
  for (const Reason& reason : shared) ranked.emplace_back(1, reason);
  for (const DeviceInfo& device : inspected) {
    Reasons reasons = reasons_of(file, device);
    std::ranges::stable_sort(reasons, {}, [](const Reason& reason) { return -weight_of(reason.verdict); });
    for (std::size_t i = 0; i < reasons.size(); ++i) {
      if (inspected.size() > 1) reasons[i].text.insert(0, device.id + ": ");
      ranked.emplace_back(i, reasons[i]);
    }
    reasons.insert(reasons.end(), shared.begin(), shared.end());
    file.verdicts[device.id] = worst_of(reasons);
  }
  std::ranges::stable_sort(ranked, {},
                           [](const auto& one) { return std::pair(-weight_of(one.second.verdict), one.first); });
  file.verdict = ranked.empty() ? Verdict::undecided : ranked.front().second.verdict;
  file.reasons.clear();
  for (const auto& [position, reason] : ranked) {
    const bool supports = reason.verdict != Verdict::keep || file.verdict == Verdict::keep ||
                          (reason.reassures && file.verdict != Verdict::return_card);
    if (supports && file.reasons.size() < kMostReasons) file.reasons.push_back(reason.text);
  }
}

std::string format_verdict(const ResultFile& file, std::string_view format) {
  constexpr std::size_t kWidth = 80;
  const Verdict verdict = file.verdict.value();
  std::vector<std::string> named;
  results::Table table{.columns = {{"Device"}, {"Name"}, {"Verdict"}}, .width = kWidth};
  for (const DeviceInfo& device : file.devices) {
    const auto own = file.verdicts.find(device.id);
    if (own == file.verdicts.end()) continue;
    if (own->second == verdict) named.push_back(fmt::format("{} ({})", device.id, device.name));
    table.rows.push_back({{device.id, device.name, std::string(results::verdict_text(own->second))}});
  }
  const bool markdown = format == "markdown";
  std::string text = results::render_line(
      fmt::format("{}: {}", results::verdict_text(verdict), named.empty() ? "no card was found" : io::joined(named)),
      format, kWidth);
  if (!markdown) text += '\n';
  for (const std::string& reason : file.reasons) {
    const std::string lines = results::render_line(reason, format, kWidth - 2);
    text += "- " + io::joined(io::split(io::trimmed(lines), '\n'), "\n  ") + '\n';
  }
  if (named.size() < table.rows.size()) text += '\n' + results::render(table, format);
  return text;
}

}  // namespace gpubench::inspect
