// Arithmetic on rows of floats that several ops share.
#pragma once

#include <cstdint>

#include "backend/cpu/exponential.hpp"
#include "gpubench/ops.hpp"

namespace gpubench::cpu {

// The sum of term(i) for i below `count`, for use within `vectorized`. There, GCC leaves some OpenMP reductions scalar.
template <class Term>
float sum_over(std::int64_t count, const Term term) {
  constexpr int kLanes = 16;
  float lanes[kLanes] = {}, sum = 0;
  std::int64_t first = 0;
  for (; first + kLanes <= count; first += kLanes) {
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(first + lane);
  }
  for (; first < count; ++first) sum += term(first);
  for (const float lane : lanes) sum += lane;
  return sum;
}

struct RowStatistics {
  float mean, inverse_deviation;
};

// `out` may be an input.
void rms_norm(const float* x, const float* gain, std::int64_t count, float epsilon, float* out);
RowStatistics layer_norm(const float* x, const float* gain, const float* bias, std::int64_t count, float epsilon,
                         float* out);
void relu_backward(const float* x, const float* dy, std::int64_t count, float* out);
void gelu(const float* x, std::int64_t count, float* out);
void gelu_backward(const float* x, const float* dy, std::int64_t count, float* out);
void swiglu(const float* gate, const float* up, std::int64_t count, float* out);

// In place, for none, relu and gelu.
void activate(Activation activation, float* values, std::int64_t count);
struct Exponentials {
  float largest, total;  // The largest value before, and the sum after.
};
// In place: a softmax that is not yet divided by the total, for a caller that has fewer outputs to divide.
Exponentials exponentiate(float* values, std::int64_t count, float scale, float lowest_exponent);
// In place: the softmax of scale * values, for a positive scale.
void softmax(float* values, std::int64_t count, float scale, float lowest_exponent = kLowestExponent);

}  // namespace gpubench::cpu
