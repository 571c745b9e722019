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

// The values of one row lie `pitch` after those of the row before.
struct FillRows {
  std::int64_t rows = 0, columns = 0, pitch = 0;
};

// For a type that is not quantized.
void fill(const Queue& queue, void* out, DType type, FillRows shape, Interleaving order, Seeded values);

// Leaves the padding at the end of each row as it is.
void fill_quantized(const Queue& queue, void* out, DType type, FillRows shape, Seeded values);

}  // namespace gpubench::kernels
