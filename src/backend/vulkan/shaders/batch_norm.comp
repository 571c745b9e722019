// Batch norm, both ways, over channels-last images seen as a matrix [rows, channels]; and plain column sums.
// kPartialSums gives two sums for each channel and part of the rows, kTotals adds the parts up, and kApply is
// elementwise. Going forward, values are summed less the channel's first, so that a large mean costs the variance no
// digits.
#version 460
#include "common.glsl"
#include "functions.glsl"

const float kEpsilon = 1e-5, kMomentum = 0.1;
shared mat2x4 thread_sums[threads];

vec4 per_channel(Address vector, uint index) { return load(vector, kF32, index, width); }
vec4 normalized(uint index, uint c) {
  return (load(x, type, index, width) - per_channel(saved, c)) * per_channel(saved, channels + c);
}

// The gradient that passes back through the activation.
vec4 passed(uint index) {
  vec4 g = load(dy, type, index, width);
  if (other != 0) g += load(other, type, index, width);
  if (activation == 0) return g;
  const vec4 stored = load(y, type, index, width);
  g = mix(vec4(0), g, greaterThan(stored, vec4(0)));
  return activation == kRelu6 ? mix(vec4(0), g, lessThan(stored, vec4(6))) : g;
}

mat2x4 terms(uint row, uint c) {
  const uint index = row * channels + c;
  if (stage == kTotals)
    return mat2x4(per_channel(partials, index + row * channels), per_channel(partials, index + (row + 1) * channels));
  if (mode == kColumnSum) return mat2x4(load(x, type, index, width), vec4(0));
  if (mode == kNormBackward) {
    const vec4 g = passed(index);
    return mat2x4(g, g * normalized(index, c));
  }
  const vec4 offset = load(x, type, index, width) - load(x, type, c, width);
  return mat2x4(offset, offset * offset);
}

void write_totals(uint c, mat2x4 sums) {
  if (mode != kNormForward) {
    store(d_bias, kF32, c, width, sums[0]);
    if (mode == kNormBackward) store(d_gain, kF32, c, width, sums[1]);
    return;
  }
  const vec4 offset = sums[0] / rows, mean = load(x, type, c, width) + offset;
  const vec4 variance = max(sums[1] / rows - offset * offset, 0);
  store(saved, kF32, c, width, mean);
  store(saved, kF32, channels + c, width, inversesqrt(variance + kEpsilon));
  store(running, kF32, c, width, mix(per_channel(running, c), mean, kMomentum));
  store(running, kF32, channels + c, width,
        mix(per_channel(running, channels + c), variance * rows / (rows - 1), kMomentum));
}

void apply() {
  if (global_index() >= rows * (channels / width)) return;
  const uint index = global_index() * width, c = index % channels;
  if (mode == kNormForward) {
    vec4 value = per_channel(gain, c) * normalized(index, c) + per_channel(bias, c);
    if (other != 0) value += load(other, type, index, width);
    store(y, type, index, width, activated(activation, value));
    return;
  }
  const vec4 g = passed(index),
             through_batch = (per_channel(d_bias, c) + normalized(index, c) * per_channel(d_gain, c)) / rows;
  store(dx, type, index, width, per_channel(gain, c) * per_channel(saved, channels + c) * (g - through_batch));
  if (d_add != 0) store(d_add, type, index, width, g);
}

void main() {
  if (stage == kApply) {
    apply();
    return;
  }
  const uint tiles = divide_up(channels / width, lanes), part = group_index() / tiles, depth = threads / lanes;
  const uint c = (group_index() % tiles * lanes + thread_index() % lanes) * width;
  const uint share = stage == kTotals ? parts : divide_up(rows, parts);
  const uint end = stage == kTotals ? parts : min((part + 1) * share, rows);
  mat2x4 sums = mat2x4(0);
  for (uint row = part * share + thread_index() / lanes; row < end && c < channels; row += depth) sums += terms(row, c);

  thread_sums[thread_index()] = sums;
  for (uint distance = threads / 2; distance >= lanes; distance /= 2) {
    barrier();
    if (thread_index() < distance) thread_sums[thread_index()] = sums += thread_sums[thread_index() + distance];
  }
  if (thread_index() >= lanes || c >= channels) return;
  if (stage == kTotals) {
    write_totals(c, sums);
  } else {
    store(partials, kF32, 2 * part * channels + c, width, sums[0]);
    store(partials, kF32, (2 * part + 1) * channels + c, width, sums[1]);
  }
}
