// What every shader starts with: its interface, and access to tensors by address. No tensor reaches 4 GiB.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require

#define Address uint64_t
#define MODE(name, number) const uint name = number;
#define SHADER(Type, name)                        \
  layout(constant_id = 0) const uint threads = 1; \
  layout(local_size_x_id = 0) in;
#define CONSTANT(id, name) layout(constant_id = id) const uint name = 1;
#define FLAG(id, name) layout(constant_id = id) const bool name = false;
#define ARGUMENTS                           \
  layout(push_constant) uniform Arguments { \
    layout(offset = 0) uint first_group;
#define END \
  }         \
  ;
#include "interface.h"

// As DType, Activation and Glu number them.
const uint kF64 = 0, kF32 = 1, kF16 = 2, kBf16 = 3, kF8 = 4, kI8 = 5, kI32 = 6;
const uint kQ8_0 = 8, kQ4_0 = 9, kQ4_1 = 10, kQ5_0 = 11, kQ5_1 = 12, kQ2_K = 13, kQ3_K = 14, kQ4_K = 15, kQ5_K = 16;
const uint kQ6_K = 17, kIq4_Nl = 18, kIq4_Xs = 19, kMxfp4 = 20;
const uint kRelu = 1, kRelu6 = 2, kGelu = 3;
const uint kSwiglu = 1, kGeglu = 2, kClampedSwiglu = 3;

const float kLowest = -3.4028234e38;

// A dispatch may be cut into several, so this is the only number that a workgroup goes by.
uint group_index() { return first_group + gl_WorkGroupID.x; }
uint thread_index() { return gl_LocalInvocationID.x; }
uint global_index() { return group_index() * threads + thread_index(); }
uint divide_up(uint dividend, uint divisor) { return (dividend + divisor - 1) / divisor; }

layout(buffer_reference, buffer_reference_align = 1) buffer Bits8 { uint8_t value; };
layout(buffer_reference, buffer_reference_align = 2) buffer Bits16 { uint16_t value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Bits32 { uint value; };
layout(buffer_reference, buffer_reference_align = 8) buffer Bits64 { uvec2 value; };
layout(buffer_reference, buffer_reference_align = 16) buffer Bits128 { uvec4 value; };

// Offsets are in bytes.
uint read8(Address base, uint offset) { return uint(Bits8(base + offset).value); }
uint read16(Address base, uint offset) { return uint(Bits16(base + offset).value); }
uint read32(Address base, uint offset) { return Bits32(base + offset).value; }
uvec2 read64(Address base, uint offset) { return Bits64(base + offset).value; }
uvec4 read128(Address base, uint offset) { return Bits128(base + offset).value; }
void write32(Address base, uint offset, uint bits) { Bits32(base + offset).value = bits; }
void write128(Address base, uint offset, uvec4 bits) { Bits128(base + offset).value = bits; }

uint bytes_of(uint dtype) {
  return dtype == kF64 ? 8 : dtype == kF32 || dtype == kI32 ? 4 : dtype == kF16 || dtype == kBf16 ? 2 : 1;
}

vec2 widen(uint dtype, uint pair) {
  return dtype == kF16 ? unpackHalf2x16(pair) : uintBitsToFloat(uvec2(pair << 16, pair & 0xFFFF0000u));
}
vec4 widen(uint dtype, uvec2 pairs) { return vec4(widen(dtype, pairs.x), widen(dtype, pairs.y)); }

ivec4 signed_bytes(uint word) {
  const int bits = int(word);
  return ivec4(bitfieldExtract(bits, 0, 8), bitfieldExtract(bits, 8, 8), bitfieldExtract(bits, 16, 8), bits >> 24);
}
uint packed_bytes(ivec4 values) {
  const uvec4 low = uvec4(values) & 255;
  return low.x | low.y << 8 | low.z << 16 | low.w << 24;
}

// Rounded to the nearest, where Vulkan's own conversions may truncate, as they do on Turing.
uint narrow(uint dtype, float value) {
  const uint bits = floatBitsToUint(value), size = bits & 0x7FFFFFFF;
  if (size > 0x7F800000) return 0x7FFF;
  if (dtype == kBf16) return bits + 0x7FFF + (bits >> 16 & 1) >> 16;
  const uint normal = min(size - 0x38000000 + 0xFFF + (size >> 13 & 1) >> 13, 0x7C00);
  return bits >> 16 & 0x8000 | (size < 0x38800000 ? uint(roundEven(abs(value) * 16777216)) : normal);
}

// From here on, indices count elements, of a real type or of i8.
uint load_integer(Address base, uint index) { return read32(base, 4 * index); }

float load(Address base, uint dtype, uint index) {
  if (dtype == kF32) return uintBitsToFloat(read32(base, 4 * index));
  if (dtype == kI8) return float(signed_bytes(read8(base, index)).x);
  return widen(dtype, read16(base, 2 * index)).x;
}

void store(Address base, uint dtype, uint index, float value) {
  if (dtype == kF32) write32(base, 4 * index, floatBitsToUint(value));
  if (dtype == kF16 || dtype == kBf16) Bits16(base + 2 * index).value = uint16_t(narrow(dtype, value));
  if (dtype == kI8) Bits8(base + index).value = uint8_t(uint(int(value)) & 255);
}

// Lavapipe does a load that is the same for all lanes even in a branch that none takes, or in the turn that ends a
// loop. So the index of such a load is kept below its end, and an absent operand reads a `spare` one and gives
// `absent`.
uint below(uint index, uint end) { return min(index, end - 1); }
uint load_integer_or(uint absent, Address base, uint index, Address spare) {
  const uint bits = read32(base != 0 ? base + 4 * index : spare & ~3ul, 0);
  return base != 0 ? bits : absent;
}
float load_or(float absent, Address base, uint index, Address spare) {
  return uintBitsToFloat(load_integer_or(floatBitsToUint(absent), base, index, spare));
}

// `count` is 4, for aligned elements, or 1. The others are then zeros.
vec4 load(Address base, uint dtype, uint index, uint count) {
  if (count == 1) return vec4(load(base, dtype, index), 0, 0, 0);
  if (dtype == kF32) return uintBitsToFloat(read128(base, 4 * index));
  return dtype == kI8 ? vec4(signed_bytes(read32(base, index))) : widen(dtype, read64(base, 2 * index));
}

void store(Address base, uint dtype, uint index, uint count, vec4 values) {
  if (count == 1) {
    store(base, dtype, index, values.x);
  } else if (dtype == kF32) {
    write128(base, 4 * index, floatBitsToUint(values));
  } else if (dtype != kI8) {
    Bits64(base + 2 * index).value = uvec2(narrow(dtype, values.x) | narrow(dtype, values.y) << 16,
                                           narrow(dtype, values.z) | narrow(dtype, values.w) << 16);
  } else {
    write32(base, index, packed_bytes(ivec4(values)));
  }
}

// Eight aligned elements of a real type.
mat2x4 load8(Address base, uint dtype, uint index) {
  if (dtype == kF32) return mat2x4(load(base, dtype, index, 4), load(base, dtype, index + 4, 4));
  const uvec4 pairs = read128(base, 2 * index);
  return mat2x4(widen(dtype, pairs.xy), widen(dtype, pairs.zw));
}

// Four elements from `column` on, of the row that starts at `first`, with zeros past its end.
vec4 load_in_row(Address base, uint dtype, uint first, uint column, uint row_length) {
  if (row_length % 4 == 0) return column < row_length ? load(base, dtype, first + column, 4) : vec4(0);
  vec4 values = vec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (column + i < row_length) values[i] = load(base, dtype, first + column + i);
  }
  return values;
}

void store_in_row(Address base, uint dtype, uint first, uint column, uint row_length, vec4 values) {
  if (row_length % 4 == 0) {
    if (column < row_length) store(base, dtype, first + column, 4, values);
    return;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (column + i < row_length) store(base, dtype, first + column + i, values[i]);
  }
}
