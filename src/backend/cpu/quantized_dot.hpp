// Products of a quantized matrix with a vector that is quantized to int8, as Numerics describes.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/blocks.hpp"

namespace gpubench::cpu {

struct QuantizedVector {
  struct Group {
    std::int8_t codes[kGroupSize];
    float scale;
    float sum;  // Of the values that the codes stand for.
  };
  // Two groups, interleaved as two neighbouring q4_0 blocks are once their nibbles are split.
  struct alignas(32) Pair {
    std::int8_t low[kGroupSize], high[kGroupSize];
    float scale[8];          // For each 32-bit lane.
    std::int32_t offset[8];  // What the weights' zero point of 8 adds to that lane's sum.
  };

  std::vector<Group> groups;
  std::vector<Pair> pairs;

  void quantize(const float* values, std::int64_t count);
};

// out[i] = row (rows.begin + i) . x
void dot_rows(const Matrix& matrix, Range rows, const QuantizedVector& x, float* out);

}  // namespace gpubench::cpu
