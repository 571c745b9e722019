#include "doctor/facts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <sstream>

#include "devices/registry.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "rules/facts.hpp"
#include "rules/rules.hpp"
#include "system/host.hpp"
#include "system/pci_cards.hpp"
#include "system/system_files.hpp"

namespace gpubench::doctor {
namespace {

namespace fs = std::filesystem;
using rules::set_if_known;

// The defences that slow every system call, and so every launch.
std::optional<std::string> costly_mitigations(const Platform& platform) {
  const std::vector<fs::path> flaws =
      system::folder_entries(system::system_path(platform, "sys/devices/system/cpu/vulnerabilities"));
  if (flaws.empty()) return std::nullopt;
  std::vector<std::string> costly;
  for (const fs::path& flaw : flaws) {
    const std::string state = system::file_text(flaw);
    for (const char* defence : {"PTI", "IBRS", "untrained return thunk", "IBPB"}) {
      if (state.starts_with(fmt::format("Mitigation: {}", defence)))
        costly.push_back(fmt::format("{} ({})", flaw.filename().string(), defence));
    }
  }
  return io::joined(costly);
}

// Whether two of the kernel's lists, such as "0-3,8", share a number.
bool lists_overlap(const std::string& first, const std::string& second) {
  const auto low = [](const std::string& range) { return system::leading_integer(range); };
  const auto high = [](const std::string& range) { return system::leading_integer(range.substr(range.find('-') + 1)); };
  for (const std::string& a : io::split(first, ',')) {
    for (const std::string& b : io::split(second, ',')) {
      if (low(a) <= high(b) && low(b) <= high(a)) return true;
    }
  }
  return false;
}

void add_numa_facts(Params& facts, const Platform& platform, const fs::path& device) {
  const std::optional<std::int64_t> node = system::leading_integer(system::file_text(device / "numa_node"));
  if (!node || *node < 0) return;
  facts.set("numa_node", *node);
  const std::string status = system::file_text(system::system_path(platform, "proc/self/status"));
  const std::string near_cpus = system::file_text(device / "local_cpulist");
  const std::string cpus = system::field_of(status, "Cpus_allowed_list"),
                    memories = system::field_of(status, "Mems_allowed_list");
  if (!near_cpus.empty() && !cpus.empty()) facts.set("may_use_near_cpus", lists_overlap(near_cpus, cpus));
  if (!memories.empty()) facts.set("may_use_near_memory", lists_overlap(std::to_string(*node), memories));
}

// Each read gives one record. Reading takes nothing away, and most systems let only root do it.
std::optional<std::string> kernel_log(const Platform& platform) {
  const io::Descriptor log(open(system::system_path(platform, "dev/kmsg").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!log) return std::nullopt;
  constexpr std::size_t kMostBytes = 64 << 20;
  std::string text;
  std::array<char, 8192> record{};
  while (text.size() < kMostBytes) {
    const ssize_t got = read(log.get(), record.data(), record.size());
    if (got > 0) text.append(record.data(), got);
    if (got == 0 || (got < 0 && errno != EPIPE)) break;  // EPIPE: some records were overwritten meanwhile.
  }
  return text;
}

}  // namespace

Params host_facts(const Platform& platform) {
  Params facts;
  const fs::path frequency = system::system_path(platform, "sys/devices/system/cpu/cpu0/cpufreq");
  set_if_known(facts, "governor", system::file_text(frequency / "scaling_governor"));
  set_if_known(facts, "frequency_driver", system::file_text(frequency / "scaling_driver"));
  set_if_known(facts, "energy_preference", system::file_text(frequency / "energy_performance_preference"));
  set_if_known(facts, "costly_mitigations", costly_mitigations(platform));
  set_if_known(facts, "cpu_limit", system::cgroup_cpu_limit(platform));
  set_if_known(facts, "memory_limit_bytes", system::cgroup_memory_limit_bytes(platform));
  if (const std::int64_t available = system::available_memory_bytes(platform); available > 0)
    facts.set("memory_available_bytes", available);
  const std::string memory = system::file_text(system::system_path(platform, "proc/meminfo"));
  const auto total = system::leading_integer(system::field_of(memory, "SwapTotal")),
             unused = system::leading_integer(system::field_of(memory, "SwapFree"));
  if (total && unused) facts.set("swap_used_bytes", (*total - *unused) * 1024);
  return facts;
}

HostCounters host_counters(const Platform& platform) {
  HostCounters counters;
  std::istringstream ticks(system::field_of(system::file_text(system::system_path(platform, "proc/stat")), "cpu"));
  if (std::int64_t user = 0, nice = 0, system = 0, idle = 0, waiting = 0, hard = 0, soft = 0, stolen = 0;
      ticks >> user >> nice >> system >> idle >> waiting >> hard >> soft >> stolen) {
    counters = {user + nice + system + hard + soft, stolen};
  }
  const std::string paging = system::file_text(system::system_path(platform, "proc/vmstat"));
  const auto in = system::leading_integer(system::field_of(paging, "pswpin")),
             out = system::leading_integer(system::field_of(paging, "pswpout"));
  if (in && out) counters.swapped_pages = *in + *out;
  return counters;
}

void add_counter_facts(Params& host, const HostCounters& before, const HostCounters& after) {
  if (before.swapped_pages && after.swapped_pages) {
    host.set("new_swapped_bytes", (*after.swapped_pages - *before.swapped_pages) * sysconf(_SC_PAGESIZE));
  }
  if (!before.busy_ticks || !after.busy_ticks) return;
  // With too little work to judge by, the time since boot has to do.
  constexpr std::int64_t kFewestTicks = 200;
  const bool enough = *after.busy_ticks - *before.busy_ticks >= kFewestTicks;
  const double stolen = static_cast<double>(*after.stolen_ticks - (enough ? *before.stolen_ticks : 0));
  const double busy = static_cast<double>(*after.busy_ticks - (enough ? *before.busy_ticks : 0));
  if (busy > 0) host.set("steal_percent", 100 * stolen / (stolen + busy));
}

Params bus_facts(const Platform& platform, const DeviceInfo& card) {
  Params facts;
  if (card.pci_address.empty()) return facts;
  for (const system::PciGpu& gpu : system::pci_gpus(platform)) {
    if (gpu.address != card.pci_address) continue;
    const fs::path device = system::pci_folder(platform, gpu.address);
    facts.set("pci_device_id", fmt::format("{:04x}", gpu.device_id));
    facts.set("kernel_driver", gpu.driver.empty() ? "none" : gpu.driver);
    // The link leads into the tree of devices, where the slot's bridge is the parent. 255 stands for "unknown".
    const fs::path slot = system::pcie_link_folder(platform, gpu.address) / "..";
    if (const auto lanes = system::leading_integer(system::file_text(slot / "max_link_width"));
        lanes > 0 && lanes <= 32) {
      facts.set("slot_pcie_width", *lanes);
    }
    const std::string iommu = system::file_text(device / "iommu_group/type");
    facts.set("iommu", std::string(iommu.empty() ? "off" : iommu.starts_with("DMA") ? "translating" : "passthrough"));
    add_numa_facts(facts, platform, device);
  }
  const auto read_log = devices::vendor_of(card).read_kernel_log;
  if (const auto log = read_log != nullptr ? kernel_log(platform) : std::nullopt)
    rules::merge(facts, read_log(*log, card));
  return facts;
}

}  // namespace gpubench::doctor
