// Where a launch goes. Every launch function takes one first.
#pragma once

#include <driver_types.h>

#include <algorithm>
#include <cstdint>

namespace gpubench::kernels {

struct Queue {
  cudaStream_t stream = nullptr;
  int sm_count = 1;
  int compute_capability = 0;

  // The size of a grid whose blocks loop over `items`, taking `per_block` at a time.
  unsigned blocks_for(std::int64_t items, std::int64_t per_block, int blocks_per_sm = 8) const {
    const std::int64_t wanted = (items + per_block - 1) / per_block;
    return static_cast<unsigned>(std::clamp<std::int64_t>(wanted, 1, std::int64_t{sm_count} * blocks_per_sm));
  }
};

}  // namespace gpubench::kernels
