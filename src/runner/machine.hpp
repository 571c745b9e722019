// What is in this machine, and which of its devices a command uses. A worker asks CUDA, so that the calling process
// never starts it and survives a driver that hangs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backend/cuda/cuda_backend.hpp"
#include "gpubench/platform.hpp"
#include "results/result_file.hpp"
#include "runner/worker.hpp"

namespace gpubench::runner {

struct Machine {
  results::HostInfo host;
  DeviceInfo cpu;
  // With `card` and `max_clock_mhz`. Cards that only the PCI bus shows come last, with a problem and "pci:..." as id.
  cuda::Survey survey;
  std::vector<cuda::LibraryInfo> libraries;  // Only if there is a GPU, or with Look::everything.
};

enum class Look : std::uint8_t { cpu_only, gpus, everything };
Machine inspect_machine(const Platform& platform, Look look);

// The value of --device.
struct DeviceChoice {
  std::vector<std::string> ids;  // "cuda:1", "cpu" or "all". Empty asks for every GPU, or else the CPU.

  static DeviceChoice parse(std::string_view text);  // Throws BadInput.
  Look look() const { return ids == std::vector<std::string>{"cpu"} ? Look::cpu_only : Look::gpus; }
};

// Logs why a GPU is left out, or that the CPU stands in. Throws UnusableDevice if that leaves none.
std::vector<DeviceInfo> select_devices(const Machine& machine, const DeviceChoice& choice);

// A file with all but its results: the time, build, host and devices.
results::ResultFile new_result_file(const Machine& machine, const std::vector<DeviceInfo>& devices);

// The worker's task "survey".
void serve_survey(Channel& parent, const Platform& platform);

// "12.9" for 12090, also in a build without CUDA.
std::string cuda_version_text(int version);

}  // namespace gpubench::runner
