// What is known about a device before any work runs on it. Zero and "" mean not known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpubench {

struct DeviceInfo {
  std::string id;    // "cuda:0" or "cpu"
  std::string name;  // As the driver or the processor spells it.
  std::string card;  // The id of its row in the card table.
  std::int64_t memory_bytes = 0;
  std::int64_t cache_bytes = 0;  // The last level: L2 on a GPU.
  int threads = 0;               // CPU only.

  // GPU only.
  int compute_capability = 0;  // 61 for 6.1
  int sm_count = 0;
  double clock_mhz = 0;      // The rated boost clock that CUDA reports.
  double max_clock_mhz = 0;  // The highest that the driver allows, from NVML.
  double memory_clock_mhz = 0;
  int bus_width_bits = 0;
  std::string pci_address;  // "0000:01:00.0"
  bool integrated = false;  // Shares the host's memory.
  bool mig = false;         // A slice of a card.
  std::vector<int> peers;   // The N of each cuda:N whose memory it can reach directly.

  // Only under MPI. Hosts are numbered from 0, in the order of their first ranks.
  std::optional<int> rank, host;

  bool is_gpu() const { return id != "cpu"; }
};

// The most that one unit of a device can do, in TFLOP/s or, for "memory", in GB/s.
struct Peak {
  std::string unit;      // The unit that does the work: "fp32" for fp16 data before Volta.
  double rated = 0;      // Dense, at the datasheet's clock. Percent of peak refers to this.
  double ceiling = 0;    // At the highest clock the card can reach.
  bool certain = false;  // If not, a rate above the ceiling only warns.
};

}  // namespace gpubench
