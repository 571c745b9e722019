#include "gate/baselines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/other_tools.hpp"

namespace gpubench::gate {
namespace {

namespace fs = std::filesystem;

// Turning ECC on takes a sixteenth of the memory, and drivers reserve different amounts.
constexpr double kMemoryTolerance = 0.08;

std::set<std::string> files_under(const std::string& folder, const std::string& current) {
  std::set<std::string> paths;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    const fs::path& path = entry.path();
    const bool is_hidden = path.filename().string().starts_with('.');
    std::error_code error;
    if (io::loose_name(path.extension().string()) == "json" && !is_hidden && entry.is_regular_file() &&
        !fs::equivalent(path, current, error))
      paths.insert(path);
  }
  if (paths.empty()) throw BadInput(fmt::format("the folder '{}' holds no baseline or other result (*.json)", folder));
  return paths;
}

// Newer drivers put "NVIDIA" before names that had none.
std::string model_of(const DeviceInfo& device) {
  // A software driver adds its compiler's version.
  const std::string name = io::loose_name(device.software ? device.name.substr(0, device.name.find('(')) : device.name);
  return name.starts_with("nvidia") ? name.substr(6) : name;
}

// The CPU and an imported card have none, and are told apart by their names.
bool have_same_api(const DeviceInfo& a, const DeviceInfo& b) {
  return a.api() == b.api() || a.api().empty() || b.api().empty();
}

bool have_same_model(const DeviceInfo& a, const DeviceInfo& b) {
  // Mesa's releases spell one card in several ways.
  if (a.capabilities.own_shaders && !a.card.empty() && a.card == b.card) return true;
  return a.name == b.name || model_of(a) == model_of(b);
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
  std::vector<results::ResultFile> files = results::load_result_files(paths, results::Detail::figures);
  std::ranges::stable_sort(files, {}, &results::ResultFile::started);
  return files;
}

bool hold_only_the_cpu(const std::vector<results::ResultFile>& baselines) {
  const auto has_gpu = [](const results::ResultFile& file) {
    return std::ranges::any_of(file.devices, &DeviceInfo::is_gpu);
  };
  return !baselines.empty() && std::ranges::none_of(baselines, has_gpu);
}

std::string_view date_of(const results::ResultFile& file) {
  return file.started.empty() ? "an unknown date" : std::string_view(file.started).substr(0, 10);
}

std::string card_text(const DeviceInfo& device) {
  if (device.memory_bytes == 0) return device.name;
  return fmt::format("{} with {}{}", device.name, io::human_bytes(static_cast<double>(device.memory_bytes)),
                     device.capabilities.own_shaders ? ", through " + device.api() : "");
}

bool is_same_memory(std::int64_t a, std::int64_t b) {
  const auto [less, more] = std::minmax(a, b);
  return less == 0 || static_cast<double>(less) >= (1 - kMemoryTolerance) * static_cast<double>(more);
}

bool is_same_card(const DeviceInfo& a, const DeviceInfo& b) {
  if (a.is_gpu() != b.is_gpu() || !have_same_api(a, b) || !have_same_model(a, b) || a.mig != b.mig) return false;
  // An import that knew only the name took the commonest variant.
  const bool may_be_guessed = a.name == b.name && a.memory_bytes == 0 && b.memory_bytes == 0;
  if ((!a.card.empty() && !b.card.empty() && a.card != b.card && !may_be_guessed) ||
      (a.mig && a.sm_count != b.sm_count))
    return false;
  return is_same_memory(a.memory_bytes, b.memory_bytes);
}

bool is_same_team(const results::Devices& a, const results::Devices& b) {
  return std::ranges::equal(a, b,
                            [](const DeviceInfo* one, const DeviceInfo* other) { return is_same_card(*one, *other); });
}

CardRuns baselines_for(const DeviceInfo& device, const std::vector<results::ResultFile>& files,
                       bool allow_different_card) {
  CardRuns same, all;
  for (const results::ResultFile& file : files) {
    for (const DeviceInfo* earlier : results::subjects_of(file)) {
      all.push_back({&file, earlier});
      if (std::ranges::any_of(results::devices_behind(file, *earlier),
                              [&](const DeviceInfo* rank) { return is_same_card(device, *rank); }))
        same.push_back(all.back());
    }
  }
  if (!same.empty()) return same;
  if (all.empty()) throw BadInput("the baselines name no device");
  const DeviceInfo& first = *all.front().device;
  std::erase_if(all, [&](const CardRun& run) { return !have_same_api(device, *run.device); });
  if (all.empty()) {
    throw BadInput(
        fmt::format("{} runs through {} and the baselines through {}, which are never compared; add a baseline for it",
                    device.id, device.api(), first.api()));
  }
  if (allow_different_card) return all;
  // The first release could not read the card's name from many logs, which are imported under it now.
  std::ranges::copy_if(all, std::back_inserter(same),
                       [](const CardRun& run) { return run.device->name == results::kUnnamedGpu; });
  if (!same.empty() && device.is_gpu() && device.pci_address.empty()) return same;
  std::set<std::string> cards;
  for (const results::ResultFile& file : files) {
    for (const DeviceInfo& earlier : file.devices) cards.insert(card_text(earlier));
  }
  throw BadInput(
      fmt::format("no baseline is from the same card as {}, {}\nthey are from: {}\nadd a baseline for it, or pass "
                  "--allow-different-card",
                  device.id, card_text(device), io::joined({cards.begin(), cards.end()}, "; ")));
}

}  // namespace gpubench::gate
