#include "workloads/files/row_conversion.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "gpubench/quantize_block.hpp"

namespace gpubench::workloads {
namespace {

float from_fp16(std::uint32_t bits) {
  const std::uint32_t shifted = (bits & 0x7FFF) << 13;
  const float size =
      (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(shifted | 0x7F800000) : std::bit_cast<float>(shifted) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -size : size;
}

// Drops the lowest `count` bits, rounding to nearest and ties to even.
std::uint32_t rounded_off(std::uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

std::uint32_t to_fp16(float value) {
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const float size = std::abs(value);
  if (size < 0x1p-14F) return sign | static_cast<std::uint32_t>(std::lrint(size * 0x1p24F));
  if (size < 65520) return sign | (rounded_off(std::bit_cast<std::uint32_t>(size), 13) - ((127 - 15) << 10));
  return sign | (std::isnan(value) ? 0x7E00 : 0x7C00);
}

std::uint32_t bits_of(DType type, float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if (type == DType::f32) return bits;
  if (type == DType::f16) return to_fp16(value);
  return std::isnan(value) ? 0x7FC0 : rounded_off(bits, 16);
}

// From GGUF's blocks to the planes of quantized.hpp.
void gather_planes(const BlockFormat& format, const char* from, std::uint8_t* to, std::int64_t columns) {
  for (int index = 0; index < format.fields; ++index) {
    const BlockField& field = format.field[index];
    std::uint8_t* plane = to + format.offset(columns, 0, index);
    for (std::int64_t block = 0; block < columns / format.weights; ++block) {
      std::memcpy(plane + block * field.bytes, from + block * format.bytes + field.gguf_offset, field.bytes);
    }
  }
}

}  // namespace

// A file's tensors need not be aligned.
float load_real(DType type, const char* row, std::int64_t column) {
  std::uint32_t bits = 0;
  if (type == DType::f32) {
    std::memcpy(&bits, row + 4 * column, 4);
    return std::bit_cast<float>(bits);
  }
  std::memcpy(&bits, row + 2 * column, 2);
  return type == DType::f16 ? from_fp16(bits) : std::bit_cast<float>(bits << 16);
}

void convert_row(DType from_type, const char* from, DType to_type, std::uint8_t* to, std::int64_t columns) {
  const BlockFormat format = block_format(to_type);
  if (is_quantized(from_type)) {
    gather_planes(format, from, to, columns);
  } else if (from_type == to_type) {
    std::memcpy(to, from, columns * format.bytes);
  } else if (is_quantized(to_type)) {
    for (std::int64_t block = 0; block < columns / format.weights; ++block) {
      quantize_block(to_type, to, columns, block,
                     [&](int i) { return load_real(from_type, from, block * format.weights + i); });
    }
  } else {
    for (std::int64_t column = 0; column < columns; ++column) {
      quantizing::store(to + column * format.bytes, bits_of(to_type, load_real(from_type, from, column)), format.bytes);
    }
  }
}

void row_to_gguf(DType type, const std::uint8_t* from, char* to, std::int64_t columns) {
  const BlockFormat format = block_format(type);
  if (format.fields == 1) {
    std::memcpy(to, from, columns / format.weights * format.bytes);
    return;
  }
  for (int index = 0; index < format.fields; ++index) {
    const BlockField& field = format.field[index];
    const std::uint8_t* plane = from + format.offset(columns, 0, index);
    for (std::int64_t block = 0; block < columns / format.weights; ++block) {
      std::memcpy(to + block * format.bytes + field.gguf_offset, plane + block * field.bytes, field.bytes);
    }
  }
}

std::int64_t interleaved_row(std::int64_t row, std::int64_t head_dim) {
  const std::int64_t within = row % head_dim, half = head_dim / 2;
  return row - within + 2 * (within % half) + within / half;
}

std::int64_t deinterleaved_row(std::int64_t row, std::int64_t head_dim) {
  const std::int64_t within = row % head_dim;
  return row - within + within % 2 * (head_dim / 2) + within / 2;
}

}  // namespace gpubench::workloads
