#include "backend/cpu/blocks.hpp"

namespace gpubench::cpu {
namespace {

using Isa = simd::Portable;

// Every lane gets the same row, and the first is read.
template <DType kType>
void expand_tile(const Matrix& repeated, Range columns, float* to) {
  static constexpr Coding kCoding = coding_of(kType);
  Scales<Isa> scales;
  decode(StoredBlocks<Isa, kType>(repeated, columns), scales, [&](int group, const Isa::Words* codes) {
    const int block = kCoding.super_block ? 0 : group, place = paired_place(group);
    float d = scales.d[block][0], dmin = kCoding.bits == 8 ? 0 : scales.dmin[block][0];
    if constexpr (kCoding.super_block) {
      d *= static_cast<std::int16_t>(scales.scales[group][0]);
      if (kCoding.bits < 8) dmin *= static_cast<std::int16_t>(scales.minimums[place / 2][0] >> (place % 2 * 16));
    }
    for (int i = 0; i < kCoding.group; ++i) {
      to[group * kCoding.group + i] = d * static_cast<std::int8_t>(codes[i / 4][0] >> (i % 4 * 8)) - dmin;
    }
  });
}

}  // namespace

void expand_row(const Matrix& matrix, std::int64_t row, float* to) {
  const std::byte* from = matrix.row(row);
  if (!is_quantized(matrix.type)) return Reals{const_cast<std::byte*>(from), matrix.type}.load({0, matrix.columns}, to);
  with_quantized_type(matrix.type, [&]<DType kType>() {
    for_each_tile({0, matrix.columns}, kTileColumns, [&](Range columns) {
      expand_tile<kType>({from, kType, matrix.columns, 0}, columns, to + columns.begin);
    });
  });
}

}  // namespace gpubench::cpu
