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

void add_to(float* sums, const float* terms, std::int64_t count, float factor) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) sums[i] += factor * terms[i];
  });
}

void apply_glu(Glu glu, float* gates, const float* partners, std::int64_t count) {
  const auto apply = [=](auto formula) {
    vectorized([=] {
#pragma omp simd
      for (std::int64_t i = 0; i < count; ++i) gates[i] = formula(gates[i], partners[i]);
    });
  };
  if (glu == Glu::swiglu) return apply([](float g, float u) { return g * sigmoid(g) * u; });
  if (glu == Glu::geglu) {  // (1 + tanh(y)) / 2 is sigmoid(2 y).
    constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return apply([](float g, float u) { return g * sigmoid(kSlope * g * (1 + 0.044715F * g * g)) * u; });
  }
  apply([](float g, float u) {
    const auto at_most_limit = [](float x) { return either(x > kGluLimit, kGluLimit, x); };  // NaN stays NaN.
    return at_most_limit(g) * sigmoid(kGluAlpha * at_most_limit(g)) * (1 - at_most_limit(-at_most_limit(u)));
  });
}

void tabulate_rotation(std::int64_t position, const float* frequencies, std::int64_t pairs, float scale,
                       float* rotation) {
  for (std::int64_t j = 0; j < pairs; ++j) {
    const float angle = static_cast<float>(position) * frequencies[j];
    rotation[j] = scale * std::cos(angle);
    rotation[j + pairs] = scale * std::sin(angle);
  }
}

void rotate(float* head, const float* rotation, std::int64_t pairs) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t j = 0; j < pairs; ++j) {
      const float first = head[j], second = head[j + pairs];
      head[j] = first * rotation[j] - second * rotation[j + pairs];
      head[j + pairs] = second * rotation[j] + first * rotation[j + pairs];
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

void softmax(float* values, std::int64_t count, float scale, float lowest_exponent, float sink) {
  const Exponentials found = exponentiate(values, count, scale, lowest_exponent);
  const float share = 1 / (found.total + (sink == kNoSink ? 0 : std::exp(sink - scale * found.largest)));
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) values[i] *= share;
  });
}

}  // namespace gpubench::cpu
