#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// In place: x[row, column] += bias[column]. cuBLASLt's own epilogue takes no fp32 bias for a 16-bit result.
void add_bias(const Queue& queue, DType type, void* x, const float* bias, std::int64_t rows, std::int64_t columns);

}  // namespace gpubench::kernels
