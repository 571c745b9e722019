// Runs graphs on an NVIDIA GPU. This header needs no CUDA toolkit, and a build without one implements it too.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::cuda {

struct Gpu {
  DeviceInfo info;
  std::string problem;  // Why it is unusable and what to do about it. Empty if it is usable.
};

struct Survey {
  std::vector<Gpu> gpus;        // Those that CUDA sees, in PCI order.
  std::string problem;          // Why CUDA sees none and what to do about it.
  int driver_cuda_version = 0;  // The newest CUDA that the driver runs, such as 12090. 0 without a driver.
  int runtime_version = 0;      // 0 in a build without CUDA.
};

struct LibraryInfo {
  std::string name;           // "cublaslt", "cudnn"
  std::string version, path;  // Empty if it was not found.
  std::string problem;
};

// These start the CUDA runtime in the calling process. `survey` leaves no context on any card.
Survey survey(const Platform& platform);
// Throws UnusableDevice.
std::unique_ptr<Backend> open_backend(const Platform& platform, int index);

// Opens the libraries, which is slow.
std::vector<LibraryInfo> libraries(const Platform& platform);

}  // namespace gpubench::cuda
