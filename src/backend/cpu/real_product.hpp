// Products of rows of floats with an f32, f16 or bf16 matrix, which is widened in registers.
#pragma once

#include <string_view>

#include "backend/cpu/matrix.hpp"

namespace gpubench::cpu {

// sums[r, i] = row (rows.begin + r) of x, which is f32, . row (outputs.begin + i) of the matrix
void multiply(const Matrix& x, Range rows, const Matrix& matrix, Range outputs, Sums sums);

// out += the sum over i < count of weights[i] * row i
void add_weighted_rows(const Matrix& matrix, std::int64_t count, const float* weights, float* out);

std::string_view real_product_instructions();

}  // namespace gpubench::cpu
