#include "backend/cpu/linear_product.hpp"

#include <cstring>
#include <utility>

#include "backend/cpu/real_product.hpp"

namespace gpubench::cpu {

LinearProduct::LinearProduct(const Context& context, const Linear& op)
    : width_(context[op.x].columns()), norm_(context, op) {
  std::int64_t columns = 0;
  for (const TensorId id : op.weights) {
    const DType type = context[id].dtype;
    weights_.push_back({Matrix{context.data<std::byte>(id), type, width_}, context[id].rows()});
    columns += context[id].rows();
    if (is_quantized(type)) int8_block_ = std::max(int8_block_, int8_block_for(type));
    keeps_floats_ = keeps_floats_ || !is_quantized(type);
  }
  if (op.glu != Glu::none) partner_offset_ = columns / 2;
}

Step LinearProduct::step(std::function<void(std::byte*)> run, std::int64_t scratch_bytes) const {
  return {.run = std::move(run),
          .plan = std::string(int8_block_ > 0 ? quantized_product_instructions() : real_product_instructions()),
          .scratch_bytes = scratch_bytes,
          .numerics = {.int8_block = int8_block_}};
}

// One line more keeps the rows of a power of two out of each other's cache sets.
std::int64_t LinearProduct::float_stride() const {
  return row_bytes(DType::f32, Sums::padded(width_) + Sums::kPadding);
}

std::int64_t LinearProduct::input_bytes(std::int64_t rows) const {
  return float_bytes(rows) + (int8_block_ > 0 ? Int8Rows::bytes(rows, width_) : 0);
}

LinearProduct::Input LinearProduct::input_at(std::byte* memory, std::int64_t rows) const {
  return {Matrix{memory, DType::f32, width_, float_stride()},
          Int8Rows{reinterpret_cast<Int8Rows::Tile*>(memory + float_bytes(rows)), rows}};
}

void LinearProduct::prepare(Range rows, const Input& input) const {
  thread_local Buffer one_row;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    auto* values = reinterpret_cast<float*>(keeps_floats_ ? const_cast<std::byte*>(input.floats.row(row))
                                                          : one_row.at_least(float_stride()));
    norm_.load(row, values);
    if (int8_block_ > 0) input.quantized.quantize(row, values, width_, int8_block_);
  }
}

void LinearProduct::copy_row(const Input& from, std::int64_t from_row, const Input& to, std::int64_t to_row) const {
  if (keeps_floats_) {
    std::memcpy(const_cast<std::byte*>(to.floats.row(to_row)), from.floats.row(from_row),
                row_bytes(DType::f32, width_));
  }
  if (int8_block_ == 0) return;
  vectorized([&] {
    for (std::int64_t tile = 0; tile < Int8Rows::tiles_in(width_); ++tile) {
      to.quantized.tiles[tile * to.quantized.rows + to_row] =
          from.quantized.tiles[tile * from.quantized.rows + from_row];
    }
  });
}

// `columns` count through the rows of all the matrices.
void LinearProduct::sum(const Input& input, Range rows, Range columns, Sums sums) const {
  for (const Weights& each : weights_) {
    const Range own{std::max<std::int64_t>(columns.begin, 0), std::min(columns.end, each.rows)};
    if (own.size() > 0) {
      const Sums part = sums.from(0, own.begin - columns.begin);
      is_quantized(each.matrix.type) ? multiply(input.quantized, rows, each.matrix, own, part)
                                     : multiply(input.floats, rows, each.matrix, own, part);
    }
    columns = columns.shifted(-each.rows);
  }
}

void LinearProduct::for_each_sums(const Input& input, Range rows, Range columns, std::int64_t grain,
                                  const Finish& finish) const {
  // With few rows, long stretches of weights keep memory streaming. With many, the sums have to stay in the cache.
  const std::int64_t width = divide_up(rows.size() > 8 ? 64 : 1024, grain) * grain;
  const std::int64_t half = Sums::padded(width) + Sums::kPadding;
  const std::int64_t stride = partner_offset_ != 0 ? 2 * half + Sums::kPadding : half;
  thread_local Buffer memory;
  const Sums sums{reinterpret_cast<float*>(memory.at_least(rows.size() * row_bytes(DType::f32, stride))), stride};
  for_each_tile(columns, width, [&](Range tile) {
    sum(input, rows, tile, sums);
    if (partner_offset_ != 0) sum(input, rows, tile.shifted(partner_offset_), sums.from(0, half));
    finish(tile, sums, sums.from(0, half));
  });
}

}  // namespace gpubench::cpu
