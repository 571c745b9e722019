// Products of a vector with rows of an f32, f16 or bf16 matrix, which is widened in registers.
#pragma once

#include "backend/cpu/blocks.hpp"

namespace gpubench::cpu {

// out[i] = row (rows.begin + i) . x
void dot_rows(const Matrix& matrix, Range rows, const float* x, float* out);

// out = the sum over i < count of weights[i] * row i
void weigh_rows(const Matrix& matrix, std::int64_t count, const float* weights, float* out);

}  // namespace gpubench::cpu
