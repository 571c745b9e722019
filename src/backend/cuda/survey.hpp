// The parts of the survey that opening one card needs too.
#pragma once

#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/setup_problems.hpp"

namespace gpubench::cuda {

// Call it before anything else in CUDA or its libraries, since it settles the variables that they read once.
Installation start_cuda();

}  // namespace gpubench::cuda
