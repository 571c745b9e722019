// The rows of a Linear's x, after its norm if it has one.
#pragma once

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {

class LinearNorm {
 public:
  LinearNorm(const Context& context, const Linear& op)
      : x_(context.reals(op.x)),
        width_(context[op.x].columns()),
        gain_(context.data<float>(op.norm_gain)),
        bias_(context.data<float>(op.norm_bias)),
        epsilon_(op.epsilon) {}

  void load(std::int64_t row, float* values) const {
    x_.load(row_range(row, width_), values);
    if (bias_ != nullptr) {
      layer_norm(values, gain_, bias_, width_, epsilon_, values);
    } else if (gain_ != nullptr) {
      rms_norm(values, gain_, width_, epsilon_, values);
    }
  }

 private:
  Reals x_;
  std::int64_t width_;
  const float *gain_, *bias_;
  float epsilon_;
};

}  // namespace gpubench::cpu
