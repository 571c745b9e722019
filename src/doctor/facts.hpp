// Facts that files and the environment give, with no call to the driver. One that
// is not known is left out.
#pragma once

#include <cstdint>
#include <optional>

#include "gpubench/device.hpp"
#include "gpubench/params.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::doctor {

Params host_facts(const Platform& platform);

// Counters since boot, whose growth over the probes tells what the hypervisor and swap took.
struct HostCounters {
  std::optional<std::int64_t> busy_ticks, stolen_ticks, swapped_pages;
};
HostCounters host_counters(const Platform& platform);
void add_counter_facts(Params& host, const HostCounters& before, const HostCounters& after);

// Where the card sits: its PCI id, slot, NUMA node and IOMMU, and what the kernel's log says of it.
Params bus_facts(const Platform& platform, const DeviceInfo& card);

}  // namespace gpubench::doctor
