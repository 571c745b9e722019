#include "backend/vulkan/host_fill.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/vulkan/tensor_memory.hpp"
#include "gpubench/quantize_block.hpp"
#include "graph/describe.hpp"

namespace gpubench::vulkan {
namespace {

Seeded values_of_row(const Fill& op, const Tensor& tensor, std::int64_t row) {
  return op.values.skipping(row * (op.row_pitch != 0 ? op.row_pitch : tensor.columns()));
}

void fill_quantized(Program& program, const Fill& op, const graph::TensorPart& part) {
  const Tensor& tensor = part.tensor;
  const std::int64_t columns = tensor.columns(), pitch = row_bytes(tensor.dtype, columns);
  const std::int64_t rows_at_once = std::max<std::int64_t>(TensorMemory::kStagingBytes / pitch, 1);
  const int weights = block_format(tensor.dtype).weights;
  std::vector<std::uint8_t> bytes;
  for (std::int64_t first = 0; first < tensor.rows(); first += rows_at_once) {
    const std::int64_t rows = std::min(rows_at_once, tensor.rows() - first);
    bytes.assign(rows * pitch, 0);
#pragma omp parallel for if (rows * pitch > 1 << 16)
    for (std::int64_t row = 0; row < rows; ++row) {
      const Seeded values = values_of_row(op, tensor, first + row);
      for (std::int64_t block = 0; block < columns / weights; ++block) {
        quantize_block(tensor.dtype, &bytes[row * pitch], columns, block,
                       [&](int i) { return values.real(block * weights + i); });
      }
    }
    program.write(op.out, part.offset + first * pitch, std::as_bytes(std::span(bytes)));
  }
}

void fill_64_bits(Program& program, const Fill& op, const graph::TensorPart& part) {
  const Tensor& tensor = part.tensor;
  std::vector<std::int64_t> bits(tensor.elements());
  for (std::int64_t row = 0, index = 0; row < tensor.rows(); ++row) {
    const Seeded values = values_of_row(op, tensor, row);
    for (std::int64_t column = 0; column < tensor.columns(); ++column) {
      bits[tensor.position(index++)] =
          tensor.dtype == DType::f64 ? std::bit_cast<std::int64_t>(values.exact(column)) : values.integer(column);
    }
  }
  program.write(op.out, part.offset, std::as_bytes(std::span(bits)));
}

}  // namespace

void fill_from_host(Program& program, const Graph& graph, const Fill& op) {
  const graph::TensorPart part = graph::part_of(graph, op);
  is_quantized(part.tensor.dtype) ? fill_quantized(program, op, part) : fill_64_bits(program, op, part);
}

}  // namespace gpubench::vulkan
