// Pooling of channels-last images x into y, and its gradients. Each thread writes `width` channels of one pixel.
#version 460
#include "common.glsl"

const int kWindow = 3, kStride = 2, kPad = 1;

void max_pool(uint index, uint c, uint pixel) {
  const uint image = pixel / out_width / out_height;
  const ivec2 corner = ivec2(pixel / out_width % out_height, pixel % out_width) * kStride - kPad;
  vec4 largest = vec4(0), chosen = vec4(0);
  bool first = true;
  [[unroll]] for (int tap = 0; tap < kWindow * kWindow; ++tap) {
    const uvec2 at = uvec2(corner + ivec2(tap / kWindow, tap % kWindow));
    if (at.x >= in_height || at.y >= in_width) continue;
    const vec4 value = load(x, type, ((image * in_height + at.x) * in_width + at.y) * channels + c, width);
    const bvec4 better = first ? bvec4(true) : greaterThan(value, largest);
    largest = mix(largest, value, better);
    chosen = mix(chosen, vec4(tap), better);
    first = false;
  }
  store(y, type, index, width, largest);
  if (choice != 0) store(choice, kI8, index, width, chosen);
}

void max_pool_backward(uint index, uint c, uint pixel) {
  const uint image = pixel / in_width / in_height;
  const uvec2 at = uvec2(pixel / in_width % in_height, pixel % in_width);
  vec4 sum = vec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uvec2 pooled = at / kStride + uvec2(i / 2, i % 2), tap = at + kPad - pooled * kStride;
    if (pooled.x >= out_height || pooled.y >= out_width || tap.x >= kWindow || tap.y >= kWindow) continue;
    const uint source = ((image * out_height + pooled.x) * out_width + pooled.y) * channels + c;
    sum += mix(vec4(0), load(y, type, source, width),
               equal(load(choice, kI8, source, width), vec4(tap.x * kWindow + tap.y)));
  }
  store(x, type, index, width, sum);
}

void main() {
  if (global_index() >= count / width) return;
  const uint index = global_index() * width, c = index % channels, pixel = index / channels,
             pixels = in_height * in_width;
  if (mode == kMaxPool) {
    max_pool(index, c, pixel);
  } else if (mode == kMaxPoolBackward) {
    max_pool_backward(index, c, pixel);
  } else if (mode == kAveragePool) {
    vec4 sum = vec4(0);
    for (uint i = pixel * pixels; i < (pixel + 1) * pixels; ++i) sum += load(x, type, i * channels + c, width);
    store(y, pooled_type, index, width, sum / pixels);
  } else {
    store(x, type, index, width, load(y, pooled_type, pixel / pixels * channels + c, width) / pixels);
  }
}
