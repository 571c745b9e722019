#include "tests/support/quantized_inputs.hpp"

#include "gpubench/quantized.hpp"

namespace gpubench::testing {
namespace {

// They begin a block's last field.
int fp16_scales_of(DType type) {
  switch (type) {
    case DType::mxfp4: return 0;
    case DType::q4_1:
    case DType::q5_1:
    case DType::q2_k:
    case DType::q4_k:
    case DType::q5_k: return 2;
    default: return 1;
  }
}

}  // namespace

TensorId finite_blocks(OpCheck& check, DType type, std::int64_t columns, std::vector<std::byte> bytes) {
  const BlockFormat format = block_format(type);
  const std::int64_t stride = row_bytes(type, columns), rows = std::ssize(bytes) / stride;
  const auto confine = [](std::byte& byte, unsigned mask, unsigned lowest) {
    byte = static_cast<std::byte>((std::to_integer<unsigned>(byte) & mask) + lowest);
  };
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t block = 0; block < columns / format.weights; ++block) {
      std::byte* scales = bytes.data() + row * stride + format.offset(columns, block, format.fields - 1);
      if (type == DType::mxfp4) confine(*scales, 3, 118);
      for (int i = 0; i < fp16_scales_of(type); ++i) confine(scales[2 * i + 1], 0x8F, 0x14);
    }
  }
  return check.input_bytes(type, {rows, columns}, bytes);
}

TensorId random_blocks(OpCheck& check, DType type, std::int64_t rows, std::int64_t columns) {
  const std::uint64_t key = stream_key(static_cast<std::uint64_t>(rows), name_of(type));
  std::vector<std::byte> bytes(rows * row_bytes(type, columns));
  for (std::int64_t i = 0; i < std::ssize(bytes); ++i) bytes[i] = static_cast<std::byte>(seeded_bits(key, i));
  return finite_blocks(check, type, columns, std::move(bytes));
}

}  // namespace gpubench::testing
