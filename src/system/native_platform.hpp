// The real machine: its shared libraries, clock, /proc and /sys.
#pragma once

#include <filesystem>
#include <vector>

#include "gpubench/platform.hpp"

namespace gpubench {

Platform native_platform();

// Where a library is looked for, in order, if the loader does not find it: the toolkit that this was built with,
// $CONDA_PREFIX, $CUDA_HOME, /usr/local/cuda, then NVIDIA's pip wheels. Only folders that exist are listed.
std::vector<std::filesystem::path> library_folders();

}  // namespace gpubench
