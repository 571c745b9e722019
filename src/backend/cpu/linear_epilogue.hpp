// What follows the sums of a Linear: its bias, and one of its endings.
#pragma once

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/matrix.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {

class LinearEpilogue {
 public:
  LinearEpilogue(const Context& context, const Linear& op);

  // Columns must come in multiples of this, but for the last.
  std::int64_t grain() const { return k_cache_ ? heads_.head_dim : Sums::kPadding; }

  // The cosines and sines of each row, which all its heads share.
  std::int64_t rotation_bytes() const;
  void tabulate_rotations(Range rows, float* rotations) const;

  // `sums` holds just these rows and columns, and may be changed. `up` is the second half of a gated layer.
  void run(Range rows, Range columns, Sums sums, Sums up, const float* rotations) const;

 private:
  std::int64_t position_of(std::int64_t row) const { return positions_[row / heads_.queries] + row % heads_.queries; }
  void append(std::int64_t row, std::int64_t head, float* values, const float* rotations) const;

  std::int64_t outputs_;
  const float *bias_, *frequencies_;
  const std::int32_t* positions_;
  Reals out_, add_, k_cache_, v_cache_;
  Activation activation_;
  Glu glu_;
  graph::AttentionSize heads_{};
};

}  // namespace gpubench::cpu
