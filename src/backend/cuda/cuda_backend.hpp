// Runs graphs on an NVIDIA GPU. The rest of gpubench comes here through `driver()`, in survey.cpp.
#pragma once

#include <memory>

#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::cuda {

// Starts the CUDA runtime in the calling process. Throws UnusableDevice.
std::unique_ptr<Backend> open_backend(const Platform& platform, int index);

}  // namespace gpubench::cuda
