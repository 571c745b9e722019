#include "workloads/files/upload.hpp"

#include <algorithm>
#include <vector>

#include "gpubench/quantized.hpp"
#include "workloads/files/row_conversion.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kPieceBytes = 16 << 20;

}  // namespace

void upload_weight(const StoredWeight& stored, const WeightPart& part, const Destination& to,
                   const Heartbeat& heartbeat) {
  const std::int64_t rows = part.rows.count, columns = part.columns.count;
  const std::int64_t skipped = stored_bytes(stored.dtype, part.columns.first);
  const std::int64_t to_stride = row_bytes(to.dtype, columns);
  const std::int64_t piece_rows = std::clamp<std::int64_t>(kPieceBytes / to_stride, 1, rows);

  std::vector<std::uint8_t> piece(piece_rows * to_stride);
  for (std::int64_t first = 0; first < rows; first += piece_rows) {
    const std::int64_t count = std::min(piece_rows, rows - first);
#pragma omp parallel if (columns > 1)
    {
      std::string scratch;
#pragma omp for
      for (std::int64_t row = 0; row < count; ++row) {
        convert_row(stored.dtype, stored.row(part.rows.first + first + row, scratch) + skipped, to.dtype,
                    piece.data() + row * to_stride, columns);
      }
    }
    to.program->write(to.tensor, (to.first_row + first) * to_stride,
                      std::as_bytes(std::span(piece).first(count * to_stride)));
    heartbeat();
  }
}

void upload_tensor(const StoredTensor& stored, const Destination& to, const Heartbeat& heartbeat) {
  const std::int64_t rows = stored.shape.front(), columns = Tensor{.shape = stored.shape}.elements() / rows;
  upload_weight(rows_of(stored, columns), {{0, rows}, {0, columns}}, to, heartbeat);
}

}  // namespace gpubench::workloads
