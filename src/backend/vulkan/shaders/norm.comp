// A workgroup for each run of `size` elements: an RMS norm if there is a gain, a layer norm if there is a bias too, and
// then a gate and a residual if there are any. An i8 output is blocks of 32, each with four floats in `scales`: its
// scale, and the sum of each half times that.
#version 460
#include "common.glsl"
#include "functions.glsl"
#include "reduce.glsl"

uint first;
float mean = 0, factor = 1;

vec4 normalized(uint i) {
  vec4 values = load(x, x_type, first + i, width);
  if (gain != 0) values = (values - mean) * factor * load(gain, kF32, i, width);
  if (bias != 0) values += load(bias, kF32, i, width);
  return values;
}

void quantize(uint start) {
  vec4 values[8];
  uvec4 largest = uvec4(0);  // As bits, among which a NaN is the largest and so spoils the scale.
  [[unroll]] for (uint i = 0; i < 8; ++i) largest =
      max(largest, floatBitsToUint(values[i] = normalized(start + 4 * i)) & 0x7FFFFFFF);
  const float peak = uintBitsToFloat(max(max(largest.x, largest.y), max(largest.z, largest.w)));
  const float per_step = peak > 1e-30 ? 127 / peak : 0;
  ivec2 totals = ivec2(0);
  [[unroll]] for (uint part = 0; part < 2; ++part) {
    uvec4 codes;
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const ivec4 steps = ivec4(roundEven(values[4 * part + i] * per_step));
      codes[i] = packed_bytes(steps);
      totals[part] += steps.x + steps.y + steps.z + steps.w;
    }
    write128(to, first + start + 16 * part, codes);
  }
  store(scales, kF32, (first + start) / 8, 4, peak / 127 * vec4(1, totals, 0));
}

void main() {
  first = group_index() * size;
  const uint end = min(size, count - first), own = thread_index() * width, step = threads * width;
  if (bias != 0) {
    float total = 0;
    for (uint i = own; i < end; i += step) total += dot(load(x, x_type, first + i, width), vec4(1));
    mean = workgroup_sum(total) / size;
  }
  if (gain != 0) {
    float squares = 0;
    for (uint i = own; i < end; i += step) {
      const vec4 centered = load(x, x_type, first + i, width) - mean;
      squares += width == 1 ? centered.x * centered.x : dot(centered, centered);
    }
    factor = inversesqrt(workgroup_sum(squares) / size + epsilon);
  }

  if (out_type == kI8) {
    for (uint i = 32 * thread_index(); i < end; i += 32 * threads) quantize(i);
    return;
  }
  for (uint i = own; i < end; i += step) {
    vec4 values = normalized(i);
    if (gate != 0) {
      const vec4 gates = load(gate, gate_type, first / columns * gate_pitch + first % columns + i, width);
      [[unroll]] for (uint j = 0; j < 4; ++j) values[j] *= silu(gates[j]);
    }
    if (add != 0) values += load(add, out_type, first + i, width);
    store(to, out_type, first + i, width, values);
  }
}
