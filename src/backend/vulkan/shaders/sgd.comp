// One parameter's step of SGD with momentum. Each thread takes `width` elements.
#version 460
#include "common.glsl"

void main() {
  if (global_index() >= count / width) return;
  const uint index = global_index() * width;
  const vec4 scaled = load(gradient, type, index, width), g = scaled / load(loss_scale, kF32, 0);
  // By its bits, as a driver may assume that no value is NaN.
  if (any(equal(floatBitsToUint(scaled) & 0x7F800000, uvec4(0x7F800000)))) atomicOr(Bits32(overflow).value, 1);
  const vec4 before = load(weight, kF32, index, width);
  const vec4 moved = momentum * load(velocity, kF32, index, width) + g + weight_decay * before;
  const vec4 after = before - rate * moved;
  store(velocity, kF32, index, width, moved);
  store(weight, kF32, index, width, after);
  if (copy != 0) store(copy, type, index, width, after);
}
