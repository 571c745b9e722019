// What is known about a device before any work runs on it. Zero and "" mean not known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpubench {

// A numbered device of one driver, written "scheme:N".
struct DeviceId {
  std::string scheme;
  int index = 0;

  static std::optional<DeviceId> parse(std::string_view text);
  std::string text() const { return scheme + ':' + std::to_string(index); }
};

// What workloads and the harness may ask of a device, in place of its make and generation. Its driver fills them in.
struct Capabilities {
  bool tensor_cores = false, int8_tensor_cores = false;
  bool fp16_is_storage = false;  // It has no unit that multiplies fp16 and sums in fp32.
  std::string peak_instruction;  // Set where the tensor cores' peak takes one that ProductLoop does not use.
  bool own_shaders = false;      // No vendor's library does its products, so our shaders may limit a rate.
  bool works_alone = false;      // It has no collectives, and no copies to other cards.
};

struct DeviceInfo {
  std::string id;    // A DeviceId, or "cpu". A card that no driver can number has its address after the colon.
  std::string name;  // As the driver or the processor spells it.
  std::string card;  // The id of its row in the card table.
  std::int64_t memory_bytes = 0;
  std::int64_t cache_bytes = 0;  // The last level: L2 on a GPU.
  int threads = 0;               // CPU only.

  // GPU only.
  std::string vendor;             // As the card table spells it.
  int compute_capability = 0;     // 61 for 6.1
  int sm_count = 0;               // Or compute units.
  bool sm_count_assumed = false;  // It only sizes the work.
  double clock_mhz = 0;           // The rated boost clock that the driver reports.
  double max_clock_mhz = 0;       // The highest that the driver allows.
  double memory_clock_mhz = 0;
  int bus_width_bits = 0;
  std::string pci_address;               // "0000:01:00.0"
  bool integrated = false;               // Shares the host's memory.
  bool software = false;                 // A driver that computes on the processor.
  std::int64_t hidden_memory_bytes = 0;  // What the card has beyond memory_bytes, where that is much.
  bool mig = false;                      // A slice of a card.
  std::vector<int> peers;  // The index of each of its driver's devices whose memory it can reach directly.

  // Only under MPI. Hosts are numbered from 0, in the order of their first ranks.
  std::optional<int> rank, host;

  Capabilities capabilities;

  std::string scheme() const { return id.substr(0, id.find(':')); }
  int index() const { return DeviceId::parse(id).value().index; }  // Only of a numbered device.
  bool is_gpu() const { return scheme() != "cpu"; }
  // What drives it, as its makers spell that. "" for the CPU, and for a device of an imported file.
  std::string api() const;
  // Whether the other is this very card, through another API.
  bool is_twin_of(const DeviceInfo& other) const;
  // The instruction set, as its vendor spells it.
  std::string architecture() const { return compute_capability > 0 ? "sm_" + std::to_string(compute_capability) : ""; }
};

// The most that one unit of a device can do, in TFLOP/s or, for "memory", in GB/s.
struct Peak {
  std::string unit;      // The unit that does the work: "fp32" for fp16 data before Volta.
  double rated = 0;      // Dense, at the datasheet's clock. Percent of peak refers to this.
  double ceiling = 0;    // At the highest clock the card can reach.
  bool certain = false;  // If not, a rate above the ceiling only warns.
};

}  // namespace gpubench
