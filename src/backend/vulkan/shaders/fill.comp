// Seeded values. The host works in fp64, which some cards lack, so these are exact in 64-bit fixed point.
#version 460
#include "common.glsl"
#include "seeded.glsl"

void fill(uint position) {
  const uint image = channels * pixels, within = position % image;
  const uint index = position - within + within % channels * pixels + within / channels;
  const uint64_t bits =
      seeded_bits(key, row_pitch != 0 ? uint64_t(index / columns) * row_pitch + index % columns : index);
  const int u = int(bits >> 40) - (1 << 23);
  const int64_t fixed_point = (binary != 0 ? (u > 0 ? 1 << 23 : 0) : u) * scale + shift;
  if (type != kI8 && type != kI32) {
    store(to, type, position, ldexp(float(fixed_point), -int(fraction_bits)));
    return;
  }
  const int whole = int(abs(fixed_point) >> min(fraction_bits, 63));
  const int value = bound != 0 ? int(bits % bound) : fixed_point < 0 ? -whole : whole;
  if (type == kI8) store(to, type, position, float(value));
  if (type == kI32) write32(to, 4 * position, value);
}

void main() {
  const uint first = group_index() * threads * per_thread;
  for (uint i = thread_index(); i < min(threads * per_thread, count - first); i += threads) fill(first + i);
}
