#include "backend/cpu/row_math.hpp"

#include <cmath>
#include <numbers>

#include "backend/cpu/parallel.hpp"

namespace gpubench::cpu {
namespace {

// The standard normal distribution at one point.
struct Normal {
  float share_below, density;
};

// erfc is formula 7.1.26 of Abramowitz and Stegun, which puts the share within 7.5e-8.
inline Normal normal_at(float x) {
  const float bell = exp_of_negative(-0.5F * x * x, kNegligibleExponent);
  const float t = 1 / (1 + 0.3275911F / std::numbers::sqrt2_v<float> * std::fabs(x));
  const float series = 0.254829592F + t * (-0.284496736F + t * (1.421413741F + t * (-1.453152027F + t * 1.061405429F)));
  const float tail = 0.5F * t * series * bell;
  return {either(x < 0, tail, 1 - tail), std::numbers::inv_sqrtpi_v<float> / std::numbers::sqrt2_v<float> * bell};
}

inline float gelu_slope(float x) {
  const Normal normal = normal_at(x);
  return normal.share_below + x * normal.density;
}

}  // namespace

void rms_norm(const float* x, const float* gain, std::int64_t count, float epsilon, float* out) {
  vectorized([=] {
    const float squares = sum_over(count, [x](std::int64_t i) { return x[i] * x[i]; });
    const float scale = 1 / std::sqrt(squares / count + epsilon);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = gain[i] * (x[i] * scale);
  });
}

RowStatistics layer_norm(const float* x, const float* gain, const float* bias, std::int64_t count, float epsilon,
                         float* out) {
  RowStatistics statistics{};
  vectorized([=, &statistics] {
    const float mean = sum_over(count, [x](std::int64_t i) { return x[i]; }) / count;
    const float squares = sum_over(count, [x, mean](std::int64_t i) { return (x[i] - mean) * (x[i] - mean); });
    const float inverse = 1 / std::sqrt(squares / count + epsilon);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = gain[i] * ((x[i] - mean) * inverse) + bias[i];
    statistics = {mean, inverse};
  });
  return statistics;
}

void relu_backward(const float* x, const float* dy, std::int64_t count, float* out) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = or_zero(x[i] > 0, dy[i]);
  });
}

void gelu(const float* x, std::int64_t count, float* out) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = x[i] * normal_at(x[i]).share_below;
  });
}

void gelu_backward(const float* x, const float* dy, std::int64_t count, float* out) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = dy[i] * gelu_slope(x[i]);
  });
}

void swiglu(const float* gate, const float* up, std::int64_t count, float* out) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      out[i] = gate[i] * sigmoid(gate[i], exp_of_negative(-std::fabs(gate[i]))) * up[i];
    }
  });
}

void activate(Activation activation, float* values, std::int64_t count) {
  if (activation == Activation::gelu) gelu(values, count, values);
  if (activation != Activation::relu) return;
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) values[i] = or_zero(!(values[i] <= 0), values[i]);  // NaN stays NaN.
  });
}

Exponentials exponentiate(float* values, std::int64_t count, float scale, float lowest_exponent) {
  Exponentials result{};
  vectorized([=, &result] {
    float largest = values[0], sum = 0;
#pragma omp simd reduction(max : largest)
    for (std::int64_t i = 0; i < count; ++i) largest = values[i] > largest ? values[i] : largest;
#pragma omp simd reduction(+ : sum)
    for (std::int64_t i = 0; i < count; ++i) {
      values[i] = exp_of_negative((values[i] - largest) * scale, lowest_exponent);
      sum += values[i];
    }
    result = {largest, sum};
  });
  return result;
}

void softmax(float* values, std::int64_t count, float scale, float lowest_exponent) {
  const float share = 1 / exponentiate(values, count, scale, lowest_exponent).total;
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) values[i] *= share;
  });
}

}  // namespace gpubench::cpu
