// Computes: to[r] = from[source row of r], as real values.
// Bytes:    each row once, in and out.
// Threads:  the grid's y loops over rows and its x over columns, eight to a thread, so that the writes (most of the
//           bytes) are whole and coalesced. The threads that share a chunk of weights load it in the same request.
#include "kernels/launch.cuh"
#include "kernels/rows.hpp"
#include "kernels/weight_formats.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 128;
constexpr int kBlocksPerSm = 16;
constexpr int kBlockColumns = kThreads * kVec8;

__device__ std::int64_t source_row(const RowSource& source, std::int64_t row) {
  if (!source.tokens) return source.first + row * source.step;
  const std::int64_t sequence = row / source.per_sequence;
  return source.tokens[sequence * source.length + source.positions[sequence] + row % source.per_sequence];
}

__device__ Vec8 scaled(const Vec8& from, float scale) {
  Vec8 values = from;
#pragma unroll
  for (float& value : values.item) value *= scale;
  return values;
}

__global__ void copy_real_rows(Array from, const RowSource source, Array to, std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
    const std::int64_t start = source_row(source, row) * columns;
    for (std::int64_t column = grid_thread() * kVec8; column < columns; column += grid_threads() * kVec8) {
      store_vec8(to, row * columns + column, columns - column,
                 scaled(load_vec8(from, start + column, columns - column), source.scale));
    }
  }
}

__global__ void embed_with_positions_kernel(Array table, Array position_table, const RowSource source, Array to,
                                            std::int64_t rows, std::int64_t columns) {
  for (std::int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
    const std::int64_t token = source_row(source, row);
    const std::int64_t position = source.positions[row / source.per_sequence] + row % source.per_sequence;
    for (std::int64_t column = grid_thread() * kVec8; column < columns; column += grid_threads() * kVec8) {
      const Vec8 added = load_vec8(position_table, position * columns + column, columns - column);
      Vec8 values = load_vec8(table, token * columns + column, columns - column);
#pragma unroll
      for (int i = 0; i < kVec8; ++i) values.item[i] = fmaf(source.scale, values.item[i], added.item[i]);
      store_vec8(to, row * columns + column, columns - column, values);
    }
  }
}

// The grid is as wide as a row.
template <class Format>
__global__ void __launch_bounds__(kThreads) dequantize_rows(Array from, std::int64_t row_stride, const RowSource source,
                                                            Array to, std::int64_t rows, int columns) {
  const int column = static_cast<int>(grid_thread()) * kVec8;
  if (column >= columns) return;
  const Place place = place_of<Format>(column);
  for (std::int64_t row = blockIdx.y; row < rows; row += gridDim.y) {
    const WeightRow weights{static_cast<const std::uint8_t*>(from.data) + source_row(source, row) * row_stride, columns,
                            from.type};
    const Piece piece = Format::piece(Format::fetch(weights, place.chunk), place.chunk, place.piece);
    const bool late = place.column != 0;
    const Vec8 values = join_quads(Format::quad_of(piece, late ? piece.q[2] : piece.q[0]),
                                   Format::quad_of(piece, late ? piece.q[3] : piece.q[1]));
    store_vec8(to, row * columns + column, scaled(values, source.scale));
  }
}

dim3 grid_of_width(const Queue& queue, unsigned width, std::int64_t rows) {
  return grid_over_rows(queue, width, rows, kBlocksPerSm);
}

}  // namespace

void copy_rows(const Queue& queue, Array from, const RowSource& source, Array to, std::int64_t rows,
               std::int64_t columns) {
  if (!is_quantized(from.type)) {
    const dim3 grid = grid_of_width(queue, queue.blocks_for(columns, kBlockColumns, kBlocksPerSm), rows);
    return launch(copy_real_rows, grid, kThreads, 0, queue, from, source, to, rows, columns);
  }
  const dim3 grid = grid_of_width(queue, static_cast<unsigned>((columns + kBlockColumns - 1) / kBlockColumns), rows);
  with_quantized_format(from.type, [&](auto format) {
    launch(dequantize_rows<decltype(format)>, grid, kThreads, 0, queue, from, row_bytes(from.type, columns), source, to,
           rows, static_cast<int>(columns));
  });
}

void embed_with_positions(const Queue& queue, Array table, Array position_table, const RowSource& source, Array to,
                          std::int64_t rows, std::int64_t columns) {
  const dim3 grid = grid_of_width(queue, queue.blocks_for(columns, kBlockColumns, kBlocksPerSm), rows);
  launch(embed_with_positions_kernel, grid, kThreads, 0, queue, table, position_table, source, to, rows, columns);
}

}  // namespace gpubench::kernels
