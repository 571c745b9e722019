// Facts that files and the environment give, with no call to the driver. One that
// is not known is left out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "gpubench/params.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::doctor {

template <class T>
void set_if_known(Params& facts, std::string_view name, const std::optional<T>& value) {
  if (!value) return;
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    facts.set(name, static_cast<std::int64_t>(*value));
  } else {
    facts.set(name, *value);
  }
}

inline void set_if_known(Params& facts, std::string_view name, const std::string& text) {
  if (!text.empty()) facts.set(name, text);
}

Params host_facts(const Platform& platform);

// Counters since boot, whose growth over the probes tells what the hypervisor and swap took.
struct HostCounters {
  std::optional<std::int64_t> busy_ticks, stolen_ticks, swapped_pages;
};
HostCounters host_counters(const Platform& platform);
void add_counter_facts(Params& host, const HostCounters& before, const HostCounters& after);

// Where the card sits: its PCI id, slot, NUMA node and IOMMU, and the Xid events in the kernel's log.
Params bus_facts(const Platform& platform, const std::string& pci_address);

struct NotableVariable {
  const char* name;
  std::string_view harmless;  // The value that is as good as none.
  std::string_view effect;
  double cost_percent;
};
inline constexpr NotableVariable kNotableVariables[] = {
    {"CUDA_LAUNCH_BLOCKING", "0", "makes every launch wait for its kernel", 30},
    {"PYTORCH_NO_CUDA_MEMORY_CACHING", "0", "makes PyTorch call the driver for every tensor", 30},
    {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "100", "keeps programs to a part of the card", 30},
    {"CUDA_FORCE_PTX_JIT", "0", "sets the libraries' tuned kernels aside", 20},
    {"NVIDIA_TF32_OVERRIDE", "", "overrides each program's choice between fp32 and tf32", 10},
    {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "0", "makes PyTorch's fp32 products tf32", 0},
    {"CUBLAS_EMULATE_SINGLE_PRECISION", "0", "makes cuBLAS emulate fp32", 0},
    {"CUBLAS_EMULATE_DOUBLE_PRECISION", "0", "makes cuBLAS emulate fp64", 0},
    {"CUDA_DEVICE_MAX_CONNECTIONS", "8", "changes how many streams can run side by side", 0},
};

// Those that are set, as "NAME=value" joined by spaces.
std::string notable_environment();

}  // namespace gpubench::doctor
