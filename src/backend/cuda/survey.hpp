// The parts of the survey that opening one card needs too.
#pragma once

#include "backend/cuda/setup_problems.hpp"
#include "gpubench/driver.hpp"

namespace gpubench::cuda {

// Call it before anything else in CUDA or its libraries, since it settles the variables that they read once.
Installation start_cuda();

// The cards that CUDA sees, in PCI order. It leaves no context on any.
Survey survey_cards();

const Driver& driver();

}  // namespace gpubench::cuda
