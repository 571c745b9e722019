// Ops that make values or change their type.
#include <array>
#include <cmath>

#include "backend/cpu/blocks.hpp"
#include "backend/cpu/lowering.hpp"
#include "gpubench/quantize_block.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

// To the nearest, ties to even; larger values become the largest, 448.
std::uint8_t to_e4m3(float value) {
  const float size = std::fmin(std::fabs(value), 448.0F);
  const int exponent = std::ilogb(std::fmax(size, 0x1p-6F));
  const int eighths = static_cast<int>(std::nearbyint(std::ldexp(size, 3 - exponent)));
  return static_cast<std::uint8_t>((std::signbit(value) ? 0x80 : 0) | ((exponent + 6) * 8 + eighths));
}

// Calls visit(position, row-major index) for each element in this stretch of the tensor's memory.
template <class Visit>
void for_each_stored(const Tensor& tensor, Range positions, const Visit& visit) {
  const bool reordered = tensor.layout == Layout::channels_last;
  const std::int64_t pixels = reordered ? tensor.shape[2] * tensor.shape[3] : 1;
  const std::int64_t channels = pixels > 1 ? tensor.shape[1] : positions.end;
  for (std::int64_t position = positions.begin; position < positions.end;) {
    const std::int64_t pixel = position / channels;
    std::int64_t index = (pixel / pixels * channels + position % channels) * pixels + pixel % pixels;
    const std::int64_t end = std::min((pixel + 1) * channels, positions.end);
    for (; position < end; ++position, index += pixels) visit(position, index);
  }
}

template <class T, class Value>
void fill_plain(const Tensor& tensor, Range positions, std::byte* data, const Value& value) {
  T* out = reinterpret_cast<T*>(data);
  for_each_stored(tensor, positions, [&](std::int64_t at, std::int64_t i) { out[at] = static_cast<T>(value(i)); });
}

void fill_reals(const Tensor& tensor, Range positions, std::byte* data, Seeded values) {
  const bool constant = values.scale == 0;
  std::array<float, kTile> floats;
  if (constant) floats.fill(values.real(0));
  for_each_tile(positions, kTile, [&](Range tile) {
    if (!constant) {
      for_each_stored(tensor, tile, [&](std::int64_t at, std::int64_t i) { floats[at - tile.begin] = values.real(i); });
    }
    Reals{data, tensor.dtype}.store(tile, floats.data());
  });
}

void fill_elements(const Tensor& tensor, Range positions, std::byte* data, Seeded values) {
  const auto exact = [=](std::int64_t i) { return values.exact(i); };
  const auto integer = [=](std::int64_t i) { return values.integer(i); };
  const auto fp8 = [=](std::int64_t i) { return to_e4m3(values.real(i)); };
  switch (tensor.dtype) {
    case DType::f64: return fill_plain<double>(tensor, positions, data, exact);
    case DType::i64: return fill_plain<std::int64_t>(tensor, positions, data, exact);
    case DType::i32: return fill_plain<std::int32_t>(tensor, positions, data, integer);
    case DType::i8: return fill_plain<std::int8_t>(tensor, positions, data, integer);
    case DType::f8: return fill_plain<std::uint8_t>(tensor, positions, data, fp8);
    default: return fill_reals(tensor, positions, data, values);
  }
}

void fill_row(const Tensor& tensor, std::int64_t index, std::byte* data, const Fill& op) {
  const std::int64_t columns = tensor.columns();
  const std::int64_t stride = row_bytes(tensor.dtype, columns);
  const Seeded values = op.values.skipping(index * (op.row_pitch != 0 ? op.row_pitch : columns));
  if (!is_quantized(tensor.dtype)) return fill_elements(tensor, {0, columns}, data + index * stride, values);
  const int weights = block_format(tensor.dtype).weights;
  auto* row = reinterpret_cast<std::uint8_t*>(data + index * stride);
  std::fill_n(row, stride, 0);  // The padding too, so that copies and checksums repeat.
  for (std::int64_t block = 0; block < columns / weights; ++block) {
    quantize_block(tensor.dtype, row, columns, block, [&](int i) { return values.real(block * weights + i); });
  }
}

}  // namespace

// Not vectorized: a fused multiply-add would round some values differently than other processors do.
Step lower(const Context& context, const Fill& op) {
  const graph::TensorPart part = graph::part_of(context.graph, op);
  const auto run = [tensor = part.tensor, data = context.data<std::byte>(op.out) + part.offset, op](std::byte*) {
    if (is_quantized(tensor.dtype) || op.row_pitch != 0) {
      split_over_threads(tensor.rows(), grain_for(tensor.columns()), [&](int, Range rows) {
        for (std::int64_t row = rows.begin; row < rows.end; ++row) fill_row(tensor, row, data, op);
      });
    } else {
      split_over_threads(tensor.elements(), grain_for(1),
                         [&](int, Range positions) { fill_elements(tensor, positions, data, op.values); });
    }
  };
  return {run, "portable"};
}

Step lower(const Context& context, const Convert& op) {
  const Tensor& tensor = context[op.from];
  const Reals from = context.reals(op.from), to = context.reals(op.to);
  if (!is_quantized(tensor.dtype)) {
    return {[=, count = tensor.elements()](std::byte*) {
      split_over_threads(count, grain_for(1), [&](int, Range range) {
        Reader reader(from);
        for_each_tile(range, kTile, [&](Range tile) { to.store(tile, reader.read(tile)); });
      });
    }};
  }
  return {[to, rows = tensor.rows(), matrix = Matrix{from.data, from.type, tensor.columns()}](std::byte*) {
    split_over_threads(rows, grain_for(matrix.columns), [&](int, Range range) {
      Writer writer(to);
      for (std::int64_t r = range.begin; r < range.end; ++r) {
        expand_row(matrix, r, writer.open(row_range(r, matrix.columns)));
        writer.commit();
      }
    });
  }};
}

}  // namespace gpubench::cpu
