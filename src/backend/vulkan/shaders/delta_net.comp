// The gated delta rule. A thread keeps one row of a head's state in registers through all the tokens, and a workgroup
// shares each token's q and k.
#version 460
#include "common.glsl"
#include "functions.glsl"
#include "reduce.glsl"

const uint kQuads = (key_dim + 3) / 4;
const float kEpsilon = 1e-6;
shared float staged[8 * kQuads];  // q, and then k.

vec4 quad_of(uint vector, uint index) {
  const uint first = 4 * (vector * kQuads + index);
  return vec4(staged[first], staged[first + 1], staged[first + 2], staged[first + 3]);
}

void main() {
  const uint tiles = divide_up(value_dim, threads), feature = group_index() % tiles * threads + thread_index();
  const uint head = group_index() / tiles % heads, sequence = group_index() / tiles / heads;
  const uint key_width = key_heads * key_dim, value_width = heads * value_dim, column = head * value_dim + feature;
  const uint own = (sequence * value_width + column) * key_dim;
  const bool has_row = feature < value_dim, resumes = has_row && load_integer(positions, sequence) != 0;
  vec4 values[kQuads];
  UNROLL for (uint i = 0; i < kQuads; ++i) values[i] = resumes ? load_in_row(state, kF32, own, 4 * i, key_dim) : vec4(0);

  [[dont_unroll]] for (uint token = 0; token < tokens; ++token) {
    const uint row = sequence * tokens + below(token, tokens);
    const uint first = row * (2 * key_width + value_width), q_first = first + head % key_heads * key_dim;
    vec2 squares = vec2(0);
    barrier();
    for (uint i = thread_index(); i < 4 * kQuads; i += threads) {
      const vec2 pair = i < key_dim ? vec2(load(qkv, type, q_first + i), load(qkv, type, q_first + key_width + i)) : vec2(0);
      staged[i] = pair.x;
      staged[4 * kQuads + i] = pair.y;
      squares += pair * pair;
    }
    const float q_factor = inversesqrt(workgroup_sum(squares.x) + kEpsilon) * inversesqrt(float(key_dim));
    const float k_factor = inversesqrt(workgroup_sum(squares.y) + kEpsilon);
    const float time = load(a, a_type, row * a_pitch + head) + load(dt_bias, kF32, head);
    const float decay = exp(load(rate, kF32, head) * softplus(time));
    const float beta = sigmoid(load(b, b_type, row * b_pitch + head));

    vec4 sum = vec4(0);
    UNROLL for (uint i = 0; i < kQuads; ++i) sum += (values[i] *= decay) * quad_of(1, i);
    const float v = has_row ? load(qkv, type, first + 2 * key_width + column) : 0;
    const float delta = beta * (v - k_factor * dot(sum, vec4(1))) * k_factor;
    barrier();  // Or the compiler keeps all of k in registers, beside the state.
    sum = vec4(0);
    UNROLL for (uint i = 0; i < kQuads; ++i) sum += (values[i] += delta * quad_of(1, i)) * quad_of(0, i);
    if (has_row) store(to, out_type, row * value_width + column, q_factor * dot(sum, vec4(1)));
  }
  if (!has_row) return;
  UNROLL for (uint i = 0; i < kQuads; ++i) store_in_row(state, kF32, own, 4 * i, key_dim, values[i]);
}
