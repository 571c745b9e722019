// Activations, and the functions that Vulkan defines too loosely for verification.

// Vulkan's division is accurate only for divisors up to 2^126, so the exponent is never positive.
float sigmoid(float value) {
  const float small = exp(-abs(value));
  return (value < 0 ? small : 1) / (1 + small);
}

float silu(float value) { return value * sigmoid(value); }

// Abramowitz and Stegun's formula 7.1.26 for erfc, which is within 1.5e-7.
float gelu(float value) {
  const float z = abs(value) * 0.70710678, t = 1 / (1 + 0.3275911 * z);
  const float series =
      t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  const float tail = 0.5 * series * exp(-z * z);
  return value * (value < 0 ? tail : 1 - tail);
}

// By comparisons, as max() and min() may drop a NaN.
float activated(uint kind, float value) {
  if (kind == kGelu) return gelu(value);
  if (kind == kRelu6 && value > 6) return 6;
  return kind != 0 && value < 0 ? 0 : value;
}
vec4 activated(uint kind, vec4 v) {
  return vec4(activated(kind, v.x), activated(kind, v.y), activated(kind, v.z), activated(kind, v.w));
}

float gated(uint kind, float gate_value, float partner) {
  if (kind == kSwiglu) return silu(gate_value) * partner;
  if (kind == kGeglu) {
    return gate_value * sigmoid(1.5957691216 * (gate_value + 0.044715 * gate_value * gate_value * gate_value)) *
           partner;
  }
  const float limit = 7, g = gate_value > limit ? limit : gate_value;
  return g * sigmoid(1.702 * g) * ((partner > limit ? limit : partner < -limit ? -limit : partner) + 1);
}

// log(1 + y) is 2 atanh(y / (2 + y)), whose series keeps the digits that log() loses near 1.
float softplus(float value) {
  const float y = exp(-abs(value)), z = y / (2 + y);
  float series = 0;
  [[unroll]] for (int n = 15; n > 0; n -= 2) series = series * z * z + 1.0 / n;
  return max(value, 0) + 2 * z * series;
}

// The cosine and sine of an angle within 2^24 of zero. Its share of a turn is exact, in 64-bit fixed point.
vec2 cosine_and_sine(float angle) {
  const uint64_t turns_per_radian = 0x28BE60DB9391054Aul;
  const uint bits = floatBitsToUint(angle), down = 150 - (bits >> 23 & 255);
  const uint64_t turn = uint64_t(bits & 0x7FFFFF | 0x800000) * (turns_per_radian >> min(down, 63));
  const uint quadrant = uint((turn + (1ul << 61)) >> 62);
  const float reduced = float(int64_t(turn - (uint64_t(quadrant) << 62))) * (6.283185307 / 18446744073709551616.0);
  const float r = abs(angle) < 0.75 ? abs(angle) : reduced;
  const float r2 = r * r;
  const float sine = r + r * r2 * (-1.0 / 6 + r2 * (1.0 / 120 + r2 * (-1.0 / 5040 + r2 / 362880)));
  const float cosine = 1 + r2 * (-0.5 + r2 * (1.0 / 24 + r2 * (-1.0 / 720 + r2 * (1.0 / 40320 - r2 / 3628800))));
  const vec2 pair = (quadrant & 1) != 0 ? vec2(-sine, cosine) : vec2(cosine, sine);
  return ((quadrant & 2) != 0 ? -pair : pair) * vec2(1, angle < 0 ? -1 : 1);
}
