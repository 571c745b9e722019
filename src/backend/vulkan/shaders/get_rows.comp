// Copies rows of a real or quantized table into a real matrix: those that tokens name, or else the last of every
// `per_sequence`. Each thread writes `width` elements.
#version 460
#include "common.glsl"
#include "quantized.glsl"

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
    values = dequantized(decode(group, table_type, column / 32, column / 16 % 2), table_type, column / 4 % 4);
  } else {
    values = load(table, table_type, source * columns + column, width);
  }
  values *= scale;
  if (position_table != 0) values += load(position_table, position_type, position * columns + column, width);
  store(to, out_type, index, width, values);
}
