// Each thread writes `width` elements of a matrix.
//   kAdd          a + factor * b
//   kGlu          the first half of each row of a gates the second
//   kSigmoidGate  a * sigmoid(b)
//   kSumParts     b (optional) + the sum of `parts` rows of a, each times its weight if there are any
#version 460
#include "common.glsl"
#include "functions.glsl"

void main() {
  if (global_index() >= count / width) return;
  const uint index = global_index() * width, row = index / columns, column = index % columns;
  vec4 result;
  if (mode == kAdd) {
    result = load(a, a_type, index, width) + factor * load(b, b_type, index, width);
  } else if (mode == kGlu) {
    const vec4 gates = load(a, a_type, index + row * columns, width);
    const vec4 partners = load(a, a_type, index + (row + 1) * columns, width);
    [[unroll]] for (uint i = 0; i < 4; ++i) result[i] = gated(glu, gates[i], partners[i]);
  } else if (mode == kSigmoidGate) {
    const vec4 gates = per_row ? vec4(load(b, b_type, row * b_pitch)) : load(b, b_type, row * b_pitch + column, width);
    result = load(a, a_type, index, width);
    [[unroll]] for (uint i = 0; i < 4; ++i) result[i] *= sigmoid(gates[i]);
  } else {
    result = b != 0 ? load(b, b_type, index, width) : vec4(0);
    for (uint part = row * parts; part < (row + 1) * parts; ++part)
      result +=
          load_or(1, weights, below(part, (row + 1) * parts), a) * load(a, a_type, part * columns + column, width);
  }
  store(to, out_type, index, width, result);
}
