#include "kernels/empty.hpp"
#include "kernels/launch.cuh"

namespace gpubench::kernels {
namespace {

__global__ void empty_kernel() {}

}  // namespace

void empty(const Queue& queue) { launch(empty_kernel, 1, 1, 0, queue); }

std::vector<int> architectures() {
  std::vector<int> capabilities;
#ifdef __CUDA_ARCH_LIST__
  for (const int architecture : {__CUDA_ARCH_LIST__}) capabilities.push_back(architecture / 10);
#endif
  return capabilities;
}

}  // namespace gpubench::kernels
