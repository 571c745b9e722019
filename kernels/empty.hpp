#pragma once

#include <vector>

#include "kernels/queue.hpp"

namespace gpubench::kernels {

// One thread that does nothing: the cost of a launch.
void empty(const Queue& queue);

// The compute capabilities that the kernels were compiled for, oldest first: 61 for sm_61. None for a host compiler.
std::vector<int> architectures();

}  // namespace gpubench::kernels
