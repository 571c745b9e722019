// Facts about the host, read under Platform::system_root. Zero and "" mean not known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/platform.hpp"
#include "results/result_file.hpp"

namespace gpubench::system {

// `cores` is usable_cores. `virtualisation` joins "wsl" or "vm" and "container" with "+", or is "none".
// `driver` is left to the drivers' surveys.
results::HostInfo host_info(const Platform& platform);

// What can be allocated without swapping: MemAvailable, or less under a cgroup's limit.
std::int64_t available_memory_bytes(const Platform& platform);
std::optional<std::int64_t> cgroup_memory_limit_bytes(const Platform& platform);

// Physical cores that this process may run on, or fewer under a cgroup's quota. At least 1.
int usable_cores(const Platform& platform);
std::optional<double> cgroup_cpu_limit(const Platform& platform);  // In processors' worth of time.

// The last level, summed over the separate caches that this process's processors use.
std::int64_t last_level_cache_bytes(const Platform& platform);

struct PciGpu {
  std::string address;  // "0000:01:00.0"
  int vendor_id = 0;
  int device_id = 0;   // 0x1B38 for a Tesla P40
  std::string driver;  // The kernel driver that holds it: "nvidia", "nouveau", "vfio-pci", or "" for none.
};

// The display and 3D controllers in address order, which are seen even with no driver.
std::vector<PciGpu> pci_gpus(const Platform& platform);

}  // namespace gpubench::system
