#include "gate/baselines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/other_tools.hpp"
#include "results/wording.hpp"

namespace gpubench::gate {
namespace {

namespace fs = std::filesystem;

// Turning ECC on takes a sixteenth of the memory, and drivers reserve different amounts.
constexpr double kMemoryTolerance = 0.08;
constexpr double kClockTolerance = 0.02;

std::set<std::string> files_under(const std::string& folder, const std::string& current) {
  std::set<std::string> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    const fs::path& path = entry.path();
    const bool is_hidden = path.filename().string().starts_with('.');
    if (io::loose_name(path.extension().string()) == "json" && !is_hidden && entry.is_regular_file() &&
        !io::is_same_file(path, current))
      paths.insert(path);
  }
  if (paths.empty()) throw BadInput(fmt::format("the folder '{}' holds no baseline (*.json)", folder));
  return paths;
}

// Newer drivers put "NVIDIA" before names that had none.
std::string model_of(const DeviceInfo& device) {
  const std::string name = io::loose_name(device.name);
  return name.starts_with("nvidia") ? name.substr(6) : name;
}

std::string card_text(const DeviceInfo& device) {
  if (device.memory_bytes == 0) return device.name;
  return fmt::format("{} with {}", device.name, io::human_bytes(static_cast<double>(device.memory_bytes)));
}

struct Changes {
  std::vector<std::string> lines;

  void note(std::string_view what, const std::string& before, const std::string& now) {
    if (before != now && !before.empty() && !now.empty())
      lines.push_back(fmt::format("{}: {} -> {}", what, before, now));
  }
};

std::string version_of(const results::BuildInfo& build) {
  return build.commit.empty() ? build.version : fmt::format("{} ({})", build.version, build.commit);
}

// The most that any case of the device showed, or "".
template <class T>
std::string highest(const results::ResultFile& file, const DeviceInfo& device, std::optional<T> Telemetry::*reading,
                    std::optional<T> most = {}) {
  for (const Result& result : file.results) {
    if (result.device == device.id && result.telemetry) most = std::max(most, (*result.telemetry).*reading);
  }
  return most ? fmt::format("{}", *most) : "";
}

bool is_same_card(const DeviceInfo& a, const DeviceInfo& b) {
  if (a.is_gpu() != b.is_gpu() || model_of(a) != model_of(b) || a.mig != b.mig) return false;
  if ((!a.card.empty() && !b.card.empty() && a.card != b.card) || (a.mig && a.sm_count != b.sm_count)) return false;
  const auto [less, more] = std::minmax(a.memory_bytes, b.memory_bytes);
  return less == 0 || static_cast<double>(less) >= (1 - kMemoryTolerance) * static_cast<double>(more);
}

}  // namespace

std::vector<std::string> baseline_paths(const std::vector<std::string>& given, const std::string& current) {
  std::vector<std::string> paths;
  std::set<fs::path> seen;  // A file that counted twice would understate the noise.
  for (const std::string& name : given) {
    std::error_code error;
    for (const std::string& path : fs::is_directory(name, error) ? files_under(name, current) : std::set{name}) {
      const fs::path canonical = fs::canonical(path, error);
      if (error || seen.insert(canonical).second) paths.push_back(path);
    }
  }
  return paths;
}

std::vector<results::ResultFile> load_baselines(const std::vector<std::string>& paths) {
  std::vector<results::ResultFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back(results::load_result_file(path));
  std::ranges::stable_sort(files, {}, &results::ResultFile::started);
  return files;
}

bool is_same_team(const results::Devices& a, const results::Devices& b) {
  return std::ranges::equal(a, b,
                            [](const DeviceInfo* one, const DeviceInfo* other) { return is_same_card(*one, *other); });
}

std::vector<Baseline> baselines_for(const DeviceInfo& device, const std::vector<results::ResultFile>& files,
                                    bool allow_different_card) {
  std::vector<Baseline> same;
  std::vector<Baseline> all;
  std::set<std::string> cards;
  for (const results::ResultFile& file : files) {
    for (const DeviceInfo* earlier : results::subjects_of(file)) {
      all.push_back({&file, earlier});
      const results::Devices ranks = results::devices_behind(file, *earlier);
      for (const DeviceInfo* rank : ranks) cards.insert(card_text(*rank));
      if (std::ranges::any_of(ranks, [&](const DeviceInfo* rank) { return is_same_card(device, *rank); }))
        same.push_back(all.back());
    }
  }
  if (!same.empty()) return same;
  if (all.empty()) throw BadInput("the baselines name no device");
  if (allow_different_card) return all;
  throw BadInput(
      fmt::format("no baseline is from the same card as {}, {}\nthey are from: {}\nadd a baseline for it, or pass "
                  "--allow-different-card",
                  device.id, card_text(device), io::joined({cards.begin(), cards.end()}, "; ")));
}

std::vector<std::string> setup_changes(const Baseline& before, const results::ResultFile& file,
                                       const DeviceInfo& device) {
  const results::ResultFile& old = *before.file;
  Changes changes;
  changes.note("gpubench version", version_of(old.build), version_of(file.build));
  changes.note("other processes on the card", highest<int>(old, *before.device, &Telemetry::other_processes, 0),
               highest<int>(file, device, &Telemetry::other_processes, 0));
  if (!is_same_card(*before.device, device)) changes.note("card", card_text(*before.device), card_text(device));
  changes.note("driver", old.host.driver, file.host.driver);
  changes.note("power limit in W", highest(old, *before.device, &Telemetry::power_limit_w),
               highest(file, device, &Telemetry::power_limit_w));
  for (const auto& [name, version] : file.build.libraries) {
    if (const auto found = old.build.libraries.find(name); found != old.build.libraries.end())
      changes.note(name, found->second, version);
  }
  changes.note("threads", std::to_string(before.device->threads), std::to_string(device.threads));
  changes.note("compiler", old.build.compiler, file.build.compiler);
  changes.note("architectures", io::joined(old.build.architectures), io::joined(file.build.architectures));
  changes.note("host processor", old.host.cpu, file.host.cpu);
  changes.note("kernel", old.host.kernel, file.host.kernel);
  changes.note("virtualisation", old.host.virtualisation, file.host.virtualisation);
  return changes.lines;
}

std::vector<std::string> case_changes(const Result& before, const Result& now) {
  Changes changes;
  if (before.telemetry && now.telemetry) {
    const Telemetry& old = *before.telemetry;
    const Telemetry& seen = *now.telemetry;
    const auto causes = [](const Telemetry& telemetry) {
      return telemetry.throttling.empty() ? "none" : results::throttling_text(telemetry);
    };
    changes.note("throttling", causes(old), causes(seen));
    if (old.sm_clock_mhz && seen.sm_clock_mhz &&
        std::abs(*seen.sm_clock_mhz / *old.sm_clock_mhz - 1) > kClockTolerance) {
      changes.note("clock in MHz", fmt::format("{:.0f}", *old.sm_clock_mhz), fmt::format("{:.0f}", *seen.sm_clock_mhz));
    }
    if (old.pcie_width && seen.pcie_width)
      changes.note("PCIe lanes", std::to_string(*old.pcie_width), std::to_string(*seen.pcie_width));
  }
  changes.note("plan", before.plan, now.plan);
  for (const auto& [name, value] : now.conditions.entries())
    changes.note(name, results::condition_of(before, name), to_text(value));
  return changes.lines;
}

}  // namespace gpubench::gate
