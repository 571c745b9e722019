#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"
#include "gpubench/seeded.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// The two dimensions that channels_last swaps. With the defaults, memory order is row-major order.
struct Interleaving {
  std::int64_t channels = 1;
  std::int64_t pixels = 1;
};

// For a type that is not quantized.
void fill(const Queue& queue, void* out, DType type, std::int64_t elements, Interleaving order, Seeded values);

// Leaves the padding at the end of each row as it is.
void fill_quantized(const Queue& queue, void* out, DType type, std::int64_t rows, std::int64_t columns, Seeded values);

}  // namespace gpubench::kernels
