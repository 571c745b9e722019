// A thread for each channel of each sequence, which slides its window along the tokens.
#version 460
#include "common.glsl"
#include "functions.glsl"

void main() {
  const uint sequence = global_index() / channels, c = global_index() % channels;
  if (sequence >= sequences) return;
  const bool fresh = load_integer(positions, sequence) == 0;
  const uint history = sequence * (taps - 1) * channels + c;
  float weights[taps], window[taps];
  [[unroll]] for (uint i = 0; i < taps; ++i) {
    weights[i] = load(weight, kF32, c * taps + i);
    window[i] = i == 0 || fresh ? 0 : load(state, kF32, history + (i - 1) * channels);
  }
  for (uint row = sequence * tokens; row < (sequence + 1) * tokens; ++row) {
    [[unroll]] for (uint i = 1; i < taps; ++i) window[i - 1] = window[i];
    window[taps - 1] = load(x, x_type, row * pitch + c);
    float sum = 0;
    [[unroll]] for (uint i = 0; i < taps; ++i) sum += weights[i] * window[i];
    store(to, out_type, row * channels + c, silu(sum));
  }
  [[unroll]] for (uint i = 1; i < taps; ++i) store(state, kF32, history + (i - 1) * channels, window[i]);
}
