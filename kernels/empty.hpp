#pragma once

#include "kernels/queue.hpp"

namespace gpubench::kernels {

// One thread that does nothing: the cost of a launch.
void empty(const Queue& queue);

}  // namespace gpubench::kernels
