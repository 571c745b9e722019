#include "backend/vulkan/host_fill.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "backend/vulkan/tensor_memory.hpp"
#include "gpubench/quantize_block.hpp"
#include "graph/describe.hpp"

namespace gpubench::vulkan {
namespace {

void fill_row(const Fill& op, DType type, std::int64_t columns, std::int64_t row, std::uint8_t* to) {
  const Seeded values = op.values.skipping(row * (op.row_pitch != 0 ? op.row_pitch : columns));
  const int block_weights = block_format(type).weights;
  for (std::int64_t block = 0; block < columns / block_weights; ++block) {
    if (is_quantized(type)) {
      quantize_block(type, to, columns, block, [&](int i) { return values.real(block * block_weights + i); });
      continue;
    }
    const double real = values.exact(block);
    const std::int64_t integer = type == DType::i64 ? values.integer(block) : 0;
    std::memcpy(to + block * sizeof real, type == DType::f64 ? static_cast<const void*>(&real) : &integer, sizeof real);
  }
}

}  // namespace

void fill_from_host(Program& program, const Graph& graph, const Fill& op) {
  const graph::TensorPart part = graph::part_of(graph, op);
  const Tensor& tensor = part.tensor;
  const std::int64_t pitch = row_bytes(tensor.dtype, tensor.columns());
  const std::int64_t rows_at_once = std::max<std::int64_t>(TensorMemory::kStagingBytes / pitch, 1);
  std::vector<std::uint8_t> bytes;
  for (std::int64_t first = 0; first < tensor.rows(); first += rows_at_once) {
    const std::int64_t rows = std::min(rows_at_once, tensor.rows() - first);
    bytes.assign(rows * pitch, 0);
#pragma omp parallel for if (rows * pitch > 1 << 16)
    for (std::int64_t row = 0; row < rows; ++row)
      fill_row(op, tensor.dtype, tensor.columns(), first + row, &bytes[row * pitch]);
    program.write(op.out, part.offset + first * pitch, std::as_bytes(std::span(bytes)));
  }
}

}  // namespace gpubench::vulkan
