#include "workloads/files/upload.hpp"

#include <algorithm>
#include <vector>

#include "gpubench/quantized.hpp"
#include "workloads/files/row_conversion.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kPieceBytes = 16 << 20;

// A vector is a column here, so that a bias is reordered as its matrix is. With `interleaved_head`, the stored rows
// are heads of that size whose RoPE pairs are neighbours.
void upload_part(const StoredTensor& stored, const WeightPart& part, const Destination& to, const Heartbeat& heartbeat,
                 std::int64_t interleaved_head) {
  const std::int64_t rows = part.rows.count, columns = part.columns.count;
  const BlockFormat format = block_format(stored.dtype);
  const char* const corner = stored.bytes.data() + part.columns.first / format.weights * format.bytes;
  const std::int64_t from_stride = std::ssize(stored.bytes) / stored.shape.front();
  const std::int64_t to_stride = row_bytes(to.dtype, columns);
  const std::int64_t piece_rows = std::clamp<std::int64_t>(kPieceBytes / to_stride, 1, rows);

  std::vector<std::uint8_t> piece(piece_rows * to_stride);
  for (std::int64_t first = 0; first < rows; first += piece_rows) {
    const std::int64_t count = std::min(piece_rows, rows - first);
#pragma omp parallel for if (columns > 1 && stored.dtype != to.dtype)
    for (std::int64_t row = first; row < first + count; ++row) {
      const std::int64_t source =
          part.rows.first + (interleaved_head > 0 ? interleaved_row(row, interleaved_head) : row);
      convert_row(stored.dtype, corner + source * from_stride, to.dtype, piece.data() + (row - first) * to_stride,
                  columns);
    }
    to.program->write(to.tensor, (to.first_row + first) * to_stride,
                      std::as_bytes(std::span(piece).first(count * to_stride)));
    heartbeat();
  }
}

}  // namespace

void upload_tensor(const StoredTensor& stored, const Destination& to, const Heartbeat& heartbeat) {
  const std::int64_t rows = stored.shape.front();
  upload_part(stored, {{0, rows}, {0, Tensor{.shape = stored.shape}.elements() / rows}}, to, heartbeat, 0);
}

void upload_weight(const Checkpoint& checkpoint, std::size_t index, const WeightPart& part, const Destination& to,
                   const Heartbeat& heartbeat) {
  const LlamaWeight& weight = checkpoint.weights.at(index);
  const bool interleaved =
      checkpoint.pairs_adjacent && (weight.role == LlamaWeight::Role::query || weight.role == LlamaWeight::Role::key);
  upload_part(checkpoint.stored.at(index), part, to, heartbeat, interleaved ? checkpoint.config.head_dim : 0);
}

}  // namespace gpubench::workloads
