// Why CUDA or a card cannot be used, and what to do about it.
#pragma once

#include <driver_types.h>

#include <string>
#include <vector>

#include "gpubench/device.hpp"

namespace gpubench::cuda {

struct Installation {
  int driver = 0;                  // The newest CUDA that it runs, such as 12090. 0 without a driver.
  int runtime = 0;                 // The toolkit of this build.
  std::vector<int> architectures;  // Of this build's kernels, oldest first. Empty if any card will do.
};

// For a failure to count the cards, to open one, or to launch its first kernel.
std::string setup_problem(cudaError_t status, const Installation& installation);

// What can be told without opening the card. Empty if it looks usable.
std::string card_problem(const DeviceInfo& card, int compute_mode, const Installation& installation);

// "12.9" for 12090, and "6.1" for 61.
std::string cuda_version_name(int version);
std::string capability_name(int capability);

}  // namespace gpubench::cuda
