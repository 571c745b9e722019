#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

enum class AfterBias : std::uint8_t { nothing, relu, gelu };

// In place: x[row, column] = after(x[row, column] + bias[column]).
void add_bias(const Queue& queue, Array x, const float* bias, AfterBias after, std::int64_t rows, std::int64_t columns);

}  // namespace gpubench::kernels
