// A few rows of activations times a matrix, read once and as it is stored. A workgroup takes `rows` rows of weights,
// half of them partners if there is a gate, and its threads stride along k. With `ids`, each row of the output has an
// expert.
#version 460
#ifdef DOT_PRODUCT
#extension GL_EXT_integer_dot_product : require
#endif
#include "common.glsl"
#include "functions.glsl"
#include "quantized.glsl"

const uint kColumns = has_partners ? rows / 2 : rows, kSums = tokens * rows;
float sums[kSums];
uint weight_rows[rows];  // In bytes.
uint x_rows[tokens];     // In elements.
shared float subgroup_sums[(threads + 3) / 4 * kSums];

Address matrix_of(uint r) { return r < kColumns ? weights : partners; }

void add_quantized(uint g) {
  Run runs[2 * rows];
  [[unroll]] for (uint r = 0; r < rows; ++r) {
    const Group group = read_group(matrix_of(r), weight_type, weight_rows[r], k, g);
    [[unroll]] for (uint part = 0; part < 2; ++part) runs[2 * r + part] = decode(group, weight_type, g, part);
  }
  [[unroll]] for (uint t = 0; t < tokens; ++t) {
    const uint first = x_rows[t] + 32 * g;
#ifdef DOT_PRODUCT
    const uvec4 low = read128(x, first), high = read128(x, first + 16);
    const vec3 scale =
        has_offset(weight_type) ? load(x_scales, kF32, first / 8, 4).xyz : vec3(load(x_scales, kF32, first / 8));
    [[unroll]] for (uint r = 0; r < rows; ++r) sums[t * rows + r] =
        add_group(sums[t * rows + r], weight_type, runs[2 * r], runs[2 * r + 1], low, high, scale);
#else
    [[unroll]] for (uint part = 0; part < 2; ++part) {
      const mat2x4 low = load8(x, x_type, first + 16 * part), high = load8(x, x_type, first + 16 * part + 8);
      const vec4 values[4] = vec4[4](low[0], low[1], high[0], high[1]);
      const float total = dot(values[0] + values[1] + values[2] + values[3], vec4(1));
      [[unroll]] for (uint r = 0; r < rows; ++r) {
        const Run run = runs[2 * r + part];
        float products = 0;
        [[unroll]] for (uint i = 0; i < 16; ++i) products =
            fma(float(signed_bytes(run.codes[i / 4])[i % 4]), values[i / 4][i % 4], products);
        sums[t * rows + r] +=
            has_offset(weight_type) ? run.scale * products + run.offset * total : run.scale * products;
      }
    }
#endif
  }
}

// Here `width` is 8 or 1.
void add_real(uint at_k) {
  mat2x4 stored[rows];
  [[unroll]] for (uint r = 0; r < rows; ++r) {
    const uint index = weight_rows[r] / bytes_of(weight_type) + at_k;
    stored[r] = width == 1 ? mat2x4(load(matrix_of(r), weight_type, index)) : load8(matrix_of(r), weight_type, index);
  }
  [[unroll]] for (uint t = 0; t < tokens; ++t) {
    const mat2x4 values = width == 1 ? mat2x4(load(x, x_type, x_rows[t] + at_k)) : load8(x, x_type, x_rows[t] + at_k);
    [[unroll]] for (uint r = 0; r < rows; ++r) {
      [[unroll]] for (uint i = 0; i < width; ++i) sums[t * rows + r] =
          fma(stored[r][i / 4][i % 4], values[i / 4][i % 4], sums[t * rows + r]);
    }
  }
}

float total_of(uint index, Address biases, uint expert_row, uint column) {
  float total = load_or(0, biases, expert_row + below(column, n), x);
  for (uint i = 0; i < gl_NumSubgroups; ++i) total += subgroup_sums[i * kSums + index];
  return total;
}

void main() {
  const uint token_tiles = divide_up(m, tokens);
  const uint first_token = group_index() % token_tiles * tokens, first_column = group_index() / token_tiles * kColumns;
  const uint expert_row = load_integer_or(0, ids, first_token, x) * n;
  // Past the end the last row is read again, and its sums are not written.
  [[unroll]] for (uint r = 0; r < rows; ++r) weight_rows[r] =
      (expert_row + min(first_column + r % kColumns, n - 1)) * row_bytes;
  [[unroll]] for (uint t = 0; t < tokens; ++t) x_rows[t] = min(first_token + t, m - 1) / chosen * k;
  [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = 0;

  if (weight_type >= kQ8_0) {
    [[dont_unroll]] for (uint g = thread_index(); g < k / 32; g += threads) add_quantized(g);
  } else {
    [[dont_unroll]] for (uint at_k = thread_index() * width; at_k < k; at_k += threads * width) add_real(at_k);
  }

  [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = subgroupAdd(sums[i]);
  if (subgroupElect()) {
    [[unroll]] for (uint i = 0; i < kSums; ++i) subgroup_sums[gl_SubgroupID * kSums + i] = sums[i];
  }
  barrier();
  for (uint i = thread_index(); i < tokens * kColumns; i += threads) {
    const uint token = first_token + i / kColumns, column = first_column + i % kColumns;
    if (token >= m || column >= n) continue;
    const uint sum = i / kColumns * rows + i % kColumns, index = token * out_pitch + column;
    float value = total_of(sum, bias, expert_row, column);
    if (has_partners) value = gated(glu, value, total_of(sum + kColumns, partner_bias, expert_row, column));
    if (add != 0) value += load(add, out_type, index);
    store(to, out_type, index, activated(activation, value));
  }
}
