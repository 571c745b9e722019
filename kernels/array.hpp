#pragma once

#include "gpubench/dtype.hpp"

namespace gpubench::kernels {

// A 256-byte aligned array whose type is known only at run time. Kernels that wait for memory can afford to
// branch on it, and so are compiled once rather than for every combination of types.
struct Array {
  void* data = nullptr;
  DType type = DType::f32;
};

}  // namespace gpubench::kernels
