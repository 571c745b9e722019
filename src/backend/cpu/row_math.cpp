#include "backend/cpu/row_math.hpp"

#include <bit>
#include <cmath>

#include "backend/cpu/parallel.hpp"
#include "backend/cpu/reals.hpp"

namespace gpubench::cpu {
namespace {

// e^x for x <= 0, to about one unit in the last place. Unlike std::exp it vectorizes. Below -87, where the result
// would be subnormal, it is 0.
inline float exp_of_negative(float x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // x - n ln 2, with an exact first product.
  const float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
  const float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
  const auto power = std::bit_cast<float>((std::bit_cast<std::uint32_t>(shifted) + 127) << 23);
  return or_zero(!(x < -87.0F), series * power);  // NaN stays NaN.
}

}  // namespace

void rms_norm(const float* x, const float* gain, std::int64_t count, float epsilon, float* out) {
  vectorized([=] {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::int64_t i = 0; i < count; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / count + epsilon);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) out[i] = gain[i] * (x[i] * scale);
  });
}

void swiglu(const float* gate, const float* up, std::int64_t count, float* out) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      const float small = exp_of_negative(-std::fabs(gate[i]));
      const bool negative = gate[i] < 0;
      const float sigmoid = (or_zero(negative, small) + or_zero(!negative, 1)) / (1 + small);
      out[i] = gate[i] * sigmoid * up[i];
    }
  });
}

void softmax(float* values, std::int64_t count, float scale) {
  vectorized([=] {
    float largest = values[0], sum = 0;
#pragma omp simd reduction(max : largest)
    for (std::int64_t i = 0; i < count; ++i) largest = values[i] > largest ? values[i] : largest;
#pragma omp simd reduction(+ : sum)
    for (std::int64_t i = 0; i < count; ++i) {
      values[i] = exp_of_negative((values[i] - largest) * scale);
      sum += values[i];
    }
    const float share = 1 / sum;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) values[i] *= share;
  });
}

}  // namespace gpubench::cpu
