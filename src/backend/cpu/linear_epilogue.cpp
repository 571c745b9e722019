#include "backend/cpu/linear_epilogue.hpp"

#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {

LinearEpilogue::LinearEpilogue(const Context& context, const Linear& op)
    : outputs_(op.out ? context[op.out].columns() : 0),
      bias_(context.data<float>(op.bias)),
      frequencies_(context.data<float>(op.append.frequencies)),
      positions_(context.data<std::int32_t>(op.append.positions)),
      out_(context.reals(op.out)),
      add_(context.reals(op.add)),
      k_cache_(context.reals(op.append.k_cache)),
      v_cache_(context.reals(op.append.v_cache)),
      activation_(op.activation),
      glu_(op.glu) {
  if (k_cache_) heads_ = graph::append_size(context.graph, op);
}

std::int64_t LinearEpilogue::rotation_bytes() const {
  return frequencies_ != nullptr ? heads_.sequences * heads_.queries * row_bytes(DType::f32, heads_.head_dim) : 0;
}

void LinearEpilogue::tabulate_rotations(Range rows, float* rotations) const {
  if (frequencies_ == nullptr) return;
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    tabulate_rotation(position_of(row), frequencies_, heads_.head_dim / 2, 1, rotations + row * heads_.head_dim);
  }
}

// Heads count through q, k and v.
void LinearEpilogue::append(std::int64_t row, std::int64_t head, float* values, const float* rotations) const {
  const std::int64_t dim = heads_.head_dim;
  const bool is_value = head >= heads_.heads + heads_.kv_heads;
  if (frequencies_ != nullptr && !is_value) rotate(values, rotations + row * dim, dim / 2);
  if (head < heads_.heads) return out_.store(row_range(row * heads_.heads + head, dim), values);
  const std::int64_t cached_head = row / heads_.queries * heads_.kv_heads + (head - heads_.heads) % heads_.kv_heads;
  (is_value ? v_cache_ : k_cache_).store(row_range(cached_head * heads_.capacity + position_of(row), dim), values);
}

void LinearEpilogue::run(Range rows, Range columns, Sums sums, Sums up, const float* rotations) const {
  const std::int64_t count = columns.size();
  Reader added(add_);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    float* values = sums.row(row - rows.begin);
    if (bias_ != nullptr) add_to(values, bias_ + columns.begin, count);
    if (k_cache_) {
      for (std::int64_t i = 0; i < count; i += grain())
        append(row, (columns.begin + i) / grain(), values + i, rotations);
      continue;
    }
    if (glu_ != Glu::none) {
      float* factors = up.row(row - rows.begin);
      if (bias_ != nullptr) add_to(factors, bias_ + outputs_ + columns.begin, count);
      apply_glu(glu_, values, factors, count);
    }
    activate(activation_, values, count);
    const Range place{row * outputs_ + columns.begin, row * outputs_ + columns.end};
    if (add_) add_to(values, added.read(place), count);
    out_.store(place, values);
  }
}

}  // namespace gpubench::cpu
