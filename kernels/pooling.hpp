// Pools and their gradients, as ops.hpp defines them. `images` describes the large side: x or dx.
#pragma once

#include <cstdint>

#include "kernels/images.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// 3x3 at stride 2 with one pixel of padding. `choice` may be null.
void max_pool(const Queue& queue, const Images& images, int blocks_per_sm, const void* x, void* y, std::int8_t* choice);
void max_pool_backward(const Queue& queue, const Images& images, int blocks_per_sm, const void* dy,
                       const std::int8_t* choice, void* dx);

void average_pool(const Queue& queue, const Images& images, int blocks_per_sm, const void* x, void* y);
void average_pool_backward(const Queue& queue, const Images& images, int blocks_per_sm, const void* dy, void* dx);

}  // namespace gpubench::kernels
