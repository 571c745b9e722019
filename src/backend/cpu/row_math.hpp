// Arithmetic on rows of floats that several language-model ops share.
#pragma once

#include <cstdint>

namespace gpubench::cpu {

// `out` may be an input.
void rms_norm(const float* x, const float* gain, std::int64_t count, float epsilon, float* out);
void swiglu(const float* gate, const float* up, std::int64_t count, float* out);

// In place: the softmax of scale * values, for a positive scale.
void softmax(float* values, std::int64_t count, float scale);

}  // namespace gpubench::cpu
