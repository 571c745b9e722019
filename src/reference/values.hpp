// Stored values as doubles. The formats are decoded here from their definitions, with no code of a backend.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "gpubench/dtype.hpp"

namespace gpubench::reference {

// One element of a type that is not quantized.
double decode(DType type, const std::byte* element);
// One weight from a row of `columns` weights.
double decode_quantized(DType type, const std::byte* row, std::int64_t columns, std::int64_t column);

// The index of the first NaN or infinity among these elements, or -1.
std::int64_t find_non_finite(DType type, std::span<const std::byte> elements);

// The most that rounding to the type changes a value, relative to it. 0 for integers.
double unit_roundoff(DType type);
// The spacing of the type's values around zero.
double smallest_step(DType type);

}  // namespace gpubench::reference
