// Products of a quantized matrix with rows that are quantized to int8, as Numerics::int8_block describes.
#pragma once

#include <cstdint>
#include <string_view>

#include "backend/cpu/matrix.hpp"

namespace gpubench::cpu {

// The rows' tiles of 256 columns, in memory that someone else owns.
struct Int8Rows {
  struct alignas(64) Tile {
    std::int8_t codes[256];
    float d[8];                                  // For each 32 codes.
    float value_sums[8];                         // d times their sum.
    std::int16_t sums_of_32[8], sums_of_16[16];  // Of codes, by paired_place.
  };

  static std::int64_t tiles_in(std::int64_t columns) { return divide_up(columns, sizeof(Tile::codes)); }
  static std::int64_t bytes(std::int64_t rows, std::int64_t columns) {
    return rows * tiles_in(columns) * static_cast<std::int64_t>(sizeof(Tile));
  }

  Tile* tiles = nullptr;  // The first tile of every row, then the second.
  std::int64_t rows = 0;

  void quantize(std::int64_t row, const float* values, std::int64_t count, int block) const;
};

// The smallest block of x that this type can be multiplied with.
int int8_block_for(DType type);

// sums[r, i] = row (rows.begin + r) of x . row (outputs.begin + i) of the matrix
void multiply(const Int8Rows& x, Range rows, const Matrix& matrix, Range outputs, Sums sums);

std::string_view quantized_product_instructions();

}  // namespace gpubench::cpu
