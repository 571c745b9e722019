// The gated delta rule. `parts` neighbouring threads keep one row of a head's state in registers through all the
// tokens, each every so many quads of it. A workgroup shares each token's q and k.
#version 460
#include "common.glsl"
#include "functions.glsl"
#include "reduce.glsl"

const uint kQuads = (key_dim + 4 * parts - 1) / (4 * parts), kPadded = 4 * parts * kQuads;
const float kEpsilon = 1e-6;
shared float staged[2 * kPadded];  // q, and then k.
shared float partial_sums[2 * threads];

uint column_of(uint quad) { return 4 * (quad * parts + thread_index() % parts); }

vec4 quad_of(uint vector, uint quad) {
  const uint first = vector * kPadded + column_of(quad);
  return vec4(staged[first], staged[first + 1], staged[first + 2], staged[first + 3]);
}

// Over the threads of a row. Each of a token's two sums has its own half of the shared memory.
float row_sum(uint which, vec4 terms) {
  partial_sums[which * threads + thread_index()] = dot(terms, vec4(1));
  barrier();
  float total = 0;
  [[unroll]] for (uint i = 0; i < parts; ++i) total +=
      partial_sums[which * threads + thread_index() / parts * parts + i];
  return total;
}

void main() {
  const uint tiles = divide_up(value_dim * parts, threads);
  const uint feature = (group_index() % tiles * threads + thread_index()) / parts;
  const uint head = group_index() / tiles % heads, sequence = group_index() / tiles / heads;
  const uint key_width = key_heads * key_dim, value_width = heads * value_dim, column = head * value_dim + feature;
  const uint own = (sequence * value_width + column) * key_dim;
  const bool has_row = feature < value_dim, resumes = has_row && load_integer(positions, sequence) != 0;
  vec4 values[kQuads];
  [[unroll]] for (uint i = 0; i < kQuads; ++i) values[i] =
      resumes ? load_in_row(state, kF32, own, column_of(i), key_dim) : vec4(0);

  [[dont_unroll]] for (uint token = 0; token < tokens; ++token) {
    const uint row = sequence * tokens + below(token, tokens);
    const uint first = row * (2 * key_width + value_width), q_first = first + head % key_heads * key_dim;
    const float v = has_row ? load(qkv, type, first + 2 * key_width + column) : 0;
    vec2 squares = vec2(0);
    for (uint i = thread_index(); i < kPadded; i += threads) {
      const vec2 pair =
          i < key_dim ? vec2(load(qkv, type, q_first + i), load(qkv, type, q_first + key_width + i)) : vec2(0);
      staged[i] = pair.x;
      staged[kPadded + i] = pair.y;
      squares += pair * pair;
    }
    const float q_factor = inversesqrt(workgroup_sum(squares.x) + kEpsilon) * inversesqrt(float(key_dim));
    const float k_factor = inversesqrt(workgroup_sum(squares.y) + kEpsilon);
    const float time = load(a, a_type, row * a_pitch + head) + load(dt_bias, kF32, head);
    const float decay = exp(load(rate, kF32, head) * softplus(time));
    const float beta = sigmoid(load(b, b_type, row * b_pitch + head));

    vec4 terms = vec4(0);
    [[unroll]] for (uint i = 0; i < kQuads; ++i) terms += (values[i] *= decay) * quad_of(1, i);
    const float delta = beta * (v - k_factor * row_sum(0, terms)) * k_factor;
    terms = vec4(0);
    [[unroll]] for (uint i = 0; i < kQuads; ++i) terms += (values[i] += delta * quad_of(1, i)) * quad_of(0, i);
    const float result = q_factor * row_sum(1, terms);
    if (has_row && thread_index() % parts == 0) store(to, out_type, row * value_width + column, result);
  }
  if (!has_row) return;
  [[unroll]] for (uint i = 0; i < kQuads; ++i) store_in_row(state, kF32, own, column_of(i), key_dim, values[i]);
}
