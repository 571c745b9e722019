#include "tests/support/quantized_inputs.hpp"

#include "gpubench/quantized.hpp"

namespace gpubench::testing {
namespace {

// Where a block's fp16 scales begin, and how many it has.
std::pair<std::int64_t, int> scales_of(DType type, std::int64_t columns, std::int64_t block) {
  const BlockFormat format = block_format(type);
  return {format.offset(columns, block, format.fields - 1), format.fields == 1 ? 2 : 1};
}

}  // namespace

TensorId random_blocks(OpCheck& check, DType type, std::int64_t rows, std::int64_t columns) {
  const std::int64_t stride = row_bytes(type, columns);
  const std::uint64_t key = stream_key(static_cast<std::uint64_t>(rows), name_of(type));
  std::vector<std::byte> bytes;
  for (std::int64_t i = 0; i < rows * stride; ++i) bytes.push_back(static_cast<std::byte>(seeded_bits(key, i)));
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t block = 0; block < columns / block_format(type).weights; ++block) {
      const auto [offset, count] = scales_of(type, columns, block);
      for (int i = 0; i < count; ++i) {
        std::byte& high = bytes.at(static_cast<std::size_t>(row * stride + offset + 2 * i + 1));
        high = static_cast<std::byte>(static_cast<unsigned>(high & std::byte{0x8F}) + 0x14);
      }
    }
  }
  return check.input_bytes(type, {rows, columns}, bytes);
}

}  // namespace gpubench::testing
