// Copies rows of a real or quantized table into a real matrix: those that tokens name, or else the last of every
// `per_sequence`. Each thread writes `width` elements.
#version 460
#include "common.glsl"
#include "quantized.glsl"

// mxfp4's two smallest scales are subnormal, and so zeros to a driver's arithmetic.
vec4 subnormally_scaled(ivec4 codes, uint exponent) {
  const uvec4 steps = uvec4(abs(codes)) << 21 + exponent;  // Of 2^-149.
  const uvec4 bits = mix(floatBitsToUint(vec4(steps)) - (149u << 23), steps, lessThan(steps, uvec4(1 << 23)));
  return uintBitsToFloat(bits | uvec4(codes) & 0x80000000u);
}

void main() {
  if (global_index() >= count / width) return;
  const uint index = global_index() * width, row = index / columns, column = index % columns;
  uint source = (row + 1) * per_sequence - 1, position = 0;
  if (tokens != 0) {
    const uint sequence = row / per_sequence;
    position = load_integer(positions, sequence) + row % per_sequence;
    source = load_integer(tokens, sequence * token_pitch + position);
  }
  vec4 values;
  if (table_type >= kQ8_0) {
    const Group group = read_group(table, table_type, source * row_bytes, columns, column / 32);
    const Run run = decode(group, table_type, column / 32, column / 16 % 2);
    values = dequantized(run, table_type, column / 4 % 4);
    const uint exponent = mxfp4_exponent(group, column / 32);
    if (table_type == kMxfp4 && exponent < 2)
      values = subnormally_scaled(signed_bytes(run.codes[column / 4 % 4]), exponent);
  } else {
    values = load(table, table_type, source * columns + column, width);
  }
  if (tokens != 0) values *= scale;
  if (position_table != 0) values += load(position_table, position_type, position * columns + column, width);
  store(to, out_type, index, width, values);
}
