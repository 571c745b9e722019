#include "kernels/empty.hpp"
#include "kernels/launch.cuh"

namespace gpubench::kernels {
namespace {

__global__ void empty_kernel() {}

}  // namespace

void empty(const Queue& queue) { launch(empty_kernel, 1, 1, 0, queue); }

}  // namespace gpubench::kernels
