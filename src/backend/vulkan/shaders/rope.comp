// A workgroup for each head of q, k and v of each token: its norm and its rotation, and then q to the output and k and
// v into the caches.
#version 460
#include "common.glsl"
#include "functions.glsl"
#include "reduce.glsl"

shared float values[head_dim];

// A thread writes four codes.
void quantize(Address row) {
  for (uint i = 4 * thread_index(); i < head_dim; i += 4 * threads) {
    uint largest = 0;  // As bits, among which a NaN is the largest.
    for (uint j = i / 32 * 32; j < i / 32 * 32 + 32; ++j)
      largest = max(largest, floatBitsToUint(values[j]) & 0x7FFFFFFF);
    const float peak = uintBitsToFloat(largest), per_step = peak > 1e-30 ? 127 / peak : 0;
    store(row, kI8, i, 4, roundEven(vec4(values[i], values[i + 1], values[i + 2], values[i + 3]) * per_step));
    if (i % 32 == 0) store(row + head_dim, kF16, i / 32, peak / 127);
  }
}

void main() {
  const uint row = group_index() / (heads + 2 * kv_heads), head = group_index() % (heads + 2 * kv_heads);
  const uint sequence = row / queries, position = load_integer(positions, sequence) + row % queries;
  const bool is_q = head < heads, is_v = head >= heads + kv_heads;
  const Address gain = is_q ? q_gain : is_v ? Address(0) : k_gain;

  float squares = 0;
  for (uint i = thread_index(); i < head_dim; i += threads) {
    const float value = values[i] = load(qkv, x_type, row * pitch + head * head_dim + i);
    squares += value * value;
  }
  if (gain != 0) {
    const float factor = inversesqrt(workgroup_sum(squares) / head_dim + epsilon);
    for (uint i = thread_index(); i < head_dim; i += threads) values[i] *= factor * load(gain, kF32, i);
  }
  barrier();
  for (uint i = thread_index(); i < pairs && !is_v; i += threads) {
    const vec2 turn = scale * cosine_and_sine(float(position) * load(frequencies, kF32, i));
    const float first = values[i], second = values[i + pairs];
    values[i] = first * turn.x - second * turn.y;
    values[i + pairs] = second * turn.x + first * turn.y;
  }
  barrier();

  if (is_q) {
    for (uint i = thread_index(); i < head_dim; i += threads)
      store(to, out_type, (row * heads + head) * head_dim + i, values[i]);
    return;
  }
  const uint cache_row = (sequence * kv_heads + (head - heads) % kv_heads) * capacity + position % capacity;
  const Address cache = (is_v ? v_cache : k_cache) + cache_row * cache_row_bytes;
  if (cache_type == kQ8_0) {
    quantize(cache);
  } else {
    for (uint i = thread_index(); i < head_dim; i += threads) store(cache, cache_type, i, values[i]);
  }
}
