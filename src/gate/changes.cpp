#include "gate/changes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/text.hpp"
#include "results/other_tools.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

constexpr double kClockTolerance = 0.02;

struct ChangeList {
  std::vector<Change> found;

  // What one side does not know is no change.
  void note(const std::string& what, const std::string& before, const std::string& now) {
    if (before != now && !before.empty() && !now.empty()) found.push_back({what, before, now});
  }
  void note_or_none(const std::string& what, const std::string& before, const std::string& now) {
    note(what, before.empty() ? "none" : before, now.empty() ? "none" : now);
  }
  void note_clock(const std::string& what, std::optional<double> before, std::optional<double> now) {
    if (before && now && std::abs(*now / *before - 1) > kClockTolerance)
      note(what, fmt::format("{:.0f}", *before), fmt::format("{:.0f}", *now));
  }
};

std::string version_of(const results::BuildInfo& build) {
  return build.commit.empty() ? build.version : fmt::format("{} ({})", build.version, build.commit);
}

// The most that any case of the device showed, or "".
template <class T>
std::string highest(const CardRun& run, std::optional<T> Telemetry::*reading, std::optional<T> most = {}) {
  for (const Result& result : run.file->results) {
    if (result.device == run.device->id && result.telemetry) most = std::max(most, (*result.telemetry).*reading);
  }
  return most ? fmt::format("{}", *most) : "";
}

std::string tags_only_in(const results::ResultFile& file, const results::ResultFile& other) {
  std::vector<std::string> tags = file.tags;
  std::erase_if(tags, [&](const std::string& tag) { return std::ranges::count(other.tags, tag) > 0; });
  return io::joined(tags);
}

}  // namespace

std::string Change::text() const {
  const char* when = runs_later == 0 ? "" : runs_later < 0 ? " (a run earlier)" : " (a run later)";
  return fmt::format("{}: {} -> {}{}", what, before, now, when);
}

std::vector<Change> setup_changes(const CardRun& before, const CardRun& now) {
  const results::ResultFile &old = *before.file, &file = *now.file;
  const auto known = [](double value) { return value > 0 ? std::optional(value) : std::nullopt; };
  ChangeList changes;
  changes.note("gpubench version", version_of(old.build), version_of(file.build));
  changes.note("other processes on the card", highest<int>(before, &Telemetry::other_processes, 0),
               highest<int>(now, &Telemetry::other_processes, 0));
  if (!is_same_card(*before.device, *now.device))
    changes.note("card", card_text(*before.device), card_text(*now.device));
  changes.note("driver", old.host.driver, file.host.driver);
  changes.note("power limit in W", highest(before, &Telemetry::power_limit_w), highest(now, &Telemetry::power_limit_w));
  changes.note_clock("rated clock in MHz", known(before.device->clock_mhz), known(now.device->clock_mhz));
  changes.note_clock("highest clock in MHz", known(before.device->max_clock_mhz), known(now.device->max_clock_mhz));
  changes.note_clock("rated memory clock in MHz", known(before.device->memory_clock_mhz),
                     known(now.device->memory_clock_mhz));
  for (const auto& [name, version] : file.build.libraries) {
    if (const auto found = old.build.libraries.find(name); found != old.build.libraries.end())
      changes.note(name, found->second, version);
  }
  changes.note("threads", std::to_string(before.device->threads), std::to_string(now.device->threads));
  changes.note("compiler", old.build.compiler, file.build.compiler);
  changes.note("architectures", io::joined(old.build.architectures), io::joined(file.build.architectures));
  changes.note("host processor", old.host.cpu, file.host.cpu);
  changes.note("kernel", old.host.kernel, file.host.kernel);
  changes.note("virtualisation", old.host.virtualisation, file.host.virtualisation);
  changes.note("commit", old.commit, file.commit);
  changes.note_or_none("tags", tags_only_in(old, file), tags_only_in(file, old));
  changes.note_or_none("label", old.label, file.label);
  return changes.found;
}

std::vector<Change> case_changes(const Result& before, const Result& now) {
  ChangeList changes;
  if (before.telemetry && now.telemetry) {
    const Telemetry &old = *before.telemetry, &seen = *now.telemetry;
    changes.note_or_none("throttling", results::throttling_text(old), results::throttling_text(seen));
    changes.note_clock("clock in MHz", old.sm_clock_mhz, seen.sm_clock_mhz);
    changes.note_clock("memory clock in MHz", old.memory_clock_mhz, seen.memory_clock_mhz);
    if (old.pcie_width && seen.pcie_width)
      changes.note("PCIe lanes", std::to_string(*old.pcie_width), std::to_string(*seen.pcie_width));
  }
  changes.note("plan", before.plan, now.plan);
  for (const auto& [name, value] : now.conditions.entries())
    changes.note(name, results::condition_of(before, name), to_text(value));
  return changes.found;
}

std::vector<Change> setup_changes_near(const CardRuns& runs, std::size_t before, std::size_t now) {
  std::vector<Change> changes = setup_changes(runs[before], runs[now]);
  const auto add = [&](std::size_t first, int runs_later) {
    for (Change& change : setup_changes(runs[first], runs[first + 1])) {
      if (std::ranges::count(changes, change.what, &Change::what) > 0) continue;
      change.runs_later = runs_later;
      changes.push_back(std::move(change));
    }
  };
  if (before > 0) add(before - 1, -1);
  if (now + 1 < runs.size()) add(now, 1);
  return changes;
}

}  // namespace gpubench::gate
