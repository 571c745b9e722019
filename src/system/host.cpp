#include "system/host.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "system/system_files.hpp"

namespace gpubench::system {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kKiB = 1024;

std::optional<std::int64_t> file_integer(const fs::path& path, int base = 10) {
  return leading_integer(file_text(path), base);
}

std::int64_t meminfo_bytes(const Platform& platform, std::string_view key) {
  return leading_integer(field_of(file_text(system_path(platform, "proc/meminfo")), key)).value_or(0) * kKiB;
}

std::optional<std::int64_t> memory_limit(const fs::path& cgroup) {
  constexpr std::int64_t kUnlimited = std::int64_t{1} << 60;  // cgroup v1 writes "no limit" as a huge number.
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (const auto limit = file_integer(cgroup / name); limit && *limit < kUnlimited) return limit;
  }
  return std::nullopt;
}

// Without the page cache, which the kernel gives up when asked.
std::int64_t memory_held(const fs::path& cgroup) {
  const std::optional<std::int64_t> v2 = file_integer(cgroup / "memory.current");
  const std::string stat = file_text(cgroup / "memory.stat");
  std::int64_t held = v2 ? *v2 : file_integer(cgroup / "memory.usage_in_bytes").value_or(0);
  for (const char* cache : {"active_file", "inactive_file"}) {
    held -= leading_integer(field_of(stat, fmt::format("{}{}", v2 ? "" : "total_", cache))).value_or(0);
  }
  return std::max<std::int64_t>(held, 0);
}

std::optional<double> cpu_limit(const fs::path& cgroup) {
  std::string text = file_text(cgroup / "cpu.max");
  if (text.empty()) text = file_text(cgroup / "cpu.cfs_quota_us") + " " + file_text(cgroup / "cpu.cfs_period_us");
  double quota = 0, period = 0;
  if (!(std::istringstream(text) >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

// The sysfs folders of the processors that this process may run on. The kernel lists them as "0-3,8".
std::vector<fs::path> allowed_processors(const Platform& platform) {
  const fs::path all = system_path(platform, "sys/devices/system/cpu");
  const std::string allowed = field_of(file_text(system_path(platform, "proc/self/status")), "Cpus_allowed_list");
  const auto numbers = [](const std::string& list) {
    std::set<std::int64_t> found;
    std::istringstream ranges(list);
    for (std::string range; std::getline(ranges, range, ',');) {
      const std::int64_t last = leading_integer(range.substr(range.find('-') + 1)).value_or(-1);
      for (std::int64_t number = leading_integer(range).value_or(0); number <= last; ++number) found.insert(number);
    }
    return found;
  };
  // The allowed list may name empty sockets too.
  const std::set<std::int64_t> online = numbers(file_text(all / "online"));
  std::vector<fs::path> folders;
  for (const std::int64_t number : allowed.empty() ? online : numbers(allowed)) {
    if (online.empty() || online.contains(number)) folders.push_back(all / fmt::format("cpu{}", number));
  }
  return folders;
}

std::string virtualisation(const Platform& platform, const std::string& cpuinfo, const std::string& kernel) {
  const auto exists = [&](std::string_view relative) {
    std::error_code unreadable;
    return fs::exists(system_path(platform, relative), unreadable);
  };
  std::vector<std::string_view> layers;
  if (kernel.find("microsoft") != std::string::npos) {
    layers.emplace_back("wsl");
  } else if ((field_of(cpuinfo, "flags") + " ").find(" hypervisor ") != std::string::npos) {
    layers.emplace_back("vm");
  }
  if (exists(".dockerenv") || exists("run/.containerenv") || exists("run/systemd/container") ||
      exists("run/secrets/kubernetes.io") || exists(".singularity.d")) {
    layers.emplace_back("container");
  }
  if (!layers.empty()) return fmt::format("{}", fmt::join(layers, "+"));
  return field_of(cpuinfo, "flags").empty() ? "" : "none";  // Only x86 tells of a hypervisor.
}

}  // namespace

results::HostInfo host_info(const Platform& platform) {
  const std::string cpuinfo = file_text(system_path(platform, "proc/cpuinfo"));
  const std::string kernel = file_text(system_path(platform, "proc/sys/kernel/osrelease"));
  return {.cpu = field_of(cpuinfo, "model name"),
          .cores = usable_cores(platform),
          .memory_bytes = meminfo_bytes(platform, "MemTotal"),
          .kernel = kernel,
          .virtualisation = virtualisation(platform, cpuinfo, kernel)};
}

std::int64_t available_memory_bytes(const Platform& platform) {
  std::int64_t available = meminfo_bytes(platform, "MemAvailable");
  for (const fs::path& cgroup : cgroup_folders(platform, "memory")) {
    if (const auto limit = memory_limit(cgroup)) available = std::min(available, *limit - memory_held(cgroup));
  }
  return std::max<std::int64_t>(available, 0);
}

std::optional<std::int64_t> cgroup_memory_limit_bytes(const Platform& platform) {
  std::optional<std::int64_t> lowest;
  for (const fs::path& cgroup : cgroup_folders(platform, "memory")) {
    if (const auto limit = memory_limit(cgroup); limit && (!lowest || limit < lowest)) lowest = limit;
  }
  return lowest;
}

std::optional<double> cgroup_cpu_limit(const Platform& platform) {
  std::optional<double> lowest;
  for (const fs::path& cgroup : cgroup_folders(platform, "cpu")) {
    if (const auto limit = cpu_limit(cgroup); limit && (!lowest || limit < lowest)) lowest = limit;
  }
  return lowest;
}

int usable_cores(const Platform& platform) {
  std::set<std::string> cores;
  for (const fs::path& processor : allowed_processors(platform)) {
    const std::string siblings = file_text(processor / "topology/thread_siblings_list");
    cores.insert(siblings.empty() ? processor.string() : siblings);
  }
  const double present = cores.empty() ? std::thread::hardware_concurrency() : static_cast<double>(cores.size());
  // Rounded down: threads that outrun the quota are all stopped until the next period.
  return std::max(1, static_cast<int>(std::min(present, cgroup_cpu_limit(platform).value_or(present))));
}

std::int64_t last_level_cache_bytes(const Platform& platform) {
  std::map<std::int64_t, std::map<std::string, std::int64_t>> by_level_and_users;
  for (const fs::path& processor : allowed_processors(platform)) {
    for (const fs::path& cache : folder_entries(processor / "cache")) {
      const auto level = file_integer(cache / "level"), kib = file_integer(cache / "size");
      if (level && kib) by_level_and_users[*level][file_text(cache / "shared_cpu_list")] = *kib * kKiB;
    }
  }
  if (by_level_and_users.empty()) return 0;
  std::int64_t total = 0;
  for (const auto& [users, bytes] : by_level_and_users.rbegin()->second) total += bytes;
  return total;
}

std::vector<PciGpu> pci_gpus(const Platform& platform) {
  constexpr std::int64_t kDisplayClass = 0x03;
  std::vector<PciGpu> gpus;
  for (const fs::path& device : folder_entries(system_path(platform, "sys/bus/pci/devices"))) {
    if (file_integer(device / "class", 16).value_or(0) >> 16 != kDisplayClass) continue;
    std::error_code no_driver;
    const auto id = [&](const char* file) { return static_cast<int>(file_integer(device / file, 16).value_or(0)); };
    gpus.push_back({device.filename().string(), id("vendor"), id("device"),
                    fs::read_symlink(device / "driver", no_driver).filename().string()});
  }
  return gpus;
}

}  // namespace gpubench::system
