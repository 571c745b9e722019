// Arithmetic on rows of floats that several ops share.
#pragma once

#include <cstdint>
#include <limits>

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

void add_to(float* sums, const float* terms, std::int64_t count, float factor = 1);
// The results replace the gates.
void apply_glu(Glu glu, float* gates, const float* partners, std::int64_t count);

// A rotation is the cosines of the pairs' angles and then their sines, all times `scale`.
void tabulate_rotation(std::int64_t position, const float* frequencies, std::int64_t pairs, float scale,
                       float* rotation);
void rotate(float* head, const float* rotation, std::int64_t pairs);

// In place, for none, relu and gelu.
void activate(Activation activation, float* values, std::int64_t count);
struct Exponentials {
  float largest, total;  // The largest value before, and the sum after.
};
// In place: a softmax that is not yet divided by the total, for a caller that has fewer outputs to divide.
Exponentials exponentiate(float* values, std::int64_t count, float scale, float lowest_exponent);
// In place: the softmax of scale * values, for a positive scale. `sink` is one more score, whose share is dropped.
inline constexpr float kNoSink = -std::numeric_limits<float>::infinity();
void softmax(float* values, std::int64_t count, float scale, float lowest_exponent = kLowestExponent,
             float sink = kNoSink);

}  // namespace gpubench::cpu
