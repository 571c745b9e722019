#include "backend/cpu/blocks.hpp"

namespace gpubench::cpu {
namespace {

void expand_group(const Group& group, float* to) {
  for (int half = 0; half < 2; ++half) {
    std::int8_t codes[16];
    std::memcpy(codes, &group.codes[half], sizeof codes);
#pragma omp simd
    for (int i = 0; i < 16; ++i) to[16 * half + i] = group.scale[half] * codes[i] - group.minimum;
  }
}

template <DType kType>
void expand_blocks(const std::byte* row, std::int64_t columns, float* to) {
  const std::int64_t blocks = columns / Block<kType>::kFormat.weights;
  for (std::int64_t b = 0; b < blocks; ++b) {
    const Block<kType> block(row, blocks, b);
    for (int g = 0; g < block.kGroups; ++g, to += kGroupSize) expand_group(block.group(g), to);
  }
}

}  // namespace

void expand_row(const Matrix& matrix, std::int64_t row, float* to) {
  const std::byte* from = matrix.row(row);
  if (!is_quantized(matrix.type)) return Reals{const_cast<std::byte*>(from), matrix.type}.load({0, matrix.columns}, to);
  with_quantized_type(matrix.type, [&](auto type) {
    vectorized([&] { expand_blocks<decltype(type)::value>(from, matrix.columns, to); });
  });
}

}  // namespace gpubench::cpu
