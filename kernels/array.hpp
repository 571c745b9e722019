#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"

namespace gpubench::kernels {

// A 256-byte aligned array whose type is known only at run time. Kernels that wait for memory can afford to
// branch on it, and so are compiled once rather than for every combination of types.
struct Array {
  void* data = nullptr;
  DType type = DType::f32;
};

// The columns from `first` on, of a matrix whose rows lie `stride` apart.
struct ArrayColumns {
  Array array;
  std::int64_t stride = 0, first = 0;

  GPUBENCH_HOST_DEVICE std::int64_t at(std::int64_t row, std::int64_t column) const {
    return row * stride + first + column;
  }
};

}  // namespace gpubench::kernels
