// Arithmetic on rows of floats that several ops share.
#pragma once

#include <cstdint>

#include "backend/cpu/exponential.hpp"

namespace gpubench::cpu {

struct RowStatistics {
  float mean, inverse_deviation;
};

// `out` may be an input.
void rms_norm(const float* x, const float* gain, std::int64_t count, float epsilon, float* out);
RowStatistics layer_norm(const float* x, const float* gain, const float* bias, std::int64_t count, float epsilon,
                         float* out);
void relu(const float* x, std::int64_t count, float* out);
void relu_backward(const float* x, const float* dy, std::int64_t count, float* out);
void gelu(const float* x, std::int64_t count, float* out);
void gelu_backward(const float* x, const float* dy, std::int64_t count, float* out);
void swiglu(const float* gate, const float* up, std::int64_t count, float* out);

// In place: the softmax of scale * values, for a positive scale.
void softmax(float* values, std::int64_t count, float scale, float lowest_exponent = kLowestExponent);

}  // namespace gpubench::cpu
