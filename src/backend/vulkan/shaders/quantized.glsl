// Reads the block formats of quantized.hpp. Whatever the type, 16 weights are 16 signed bytes, a scale and an offset.
// Reading and decoding are apart, so that other work can hide the wait for memory.

// The stored bits that 32 weights need.
struct Group {
  uvec4 low[2], high[2], scales;
};

struct Run {
  uvec4 codes;
  float scale, offset;
};

bool has_offset(uint dtype) {
  return dtype == kQ4_1 || dtype == kQ5_1 || dtype == kQ2_K || dtype == kQ4_K || dtype == kQ5_K;
}
bool scales_each_run(uint dtype) { return dtype == kQ2_K || dtype == kQ3_K || dtype == kQ6_K; }

// A narrower load would be waited for at once, to widen it.
uint word_around(Address matrix, uint offset) { return read32(matrix, offset & ~3u); }
uint half_of(uint word, uint index) { return word >> index % 2 * 16; }
uint mxfp4_exponent(Group group, uint g) { return group.scales.x >> g % 4 * 8 & 255; }

// Group `g` of the row of `weights_in_row` that starts `row` bytes into the matrix.
Group read_group(Address matrix, uint dtype, uint row, uint weights_in_row, uint g) {
  const uint groups = weights_in_row / 32, blocks = weights_in_row / 256, block = g / 8, j = g % 8;
  Group group = Group(uvec4[2](uvec4(0), uvec4(0)), uvec4[2](uvec4(0), uvec4(0)), uvec4(0));
  uint low = 0, high = 0;  // Where the 32 bytes of each lie, in the types that spread a group over so many.
  if (dtype == kQ8_0) {
    low = 32 * g;
    group.scales.x = word_around(matrix, row + 32 * groups + 2 * g);
  } else if (dtype == kQ2_K) {
    low = 64 * block + j / 4 * 32;
    group.scales.xy =
        uvec2(read32(matrix, row + 80 * blocks + 4 * block), word_around(matrix, row + 64 * blocks + 2 * g));
  } else if (dtype == kQ3_K) {
    low = 64 * block + j / 4 * 32;
    high = 64 * blocks + 32 * block;
    const uint packed_scales = row + 96 * blocks + 12 * block;
    group.scales.xyz =
        uvec3(word_around(matrix, row + 108 * blocks + 2 * block), word_around(matrix, packed_scales + j % 4 * 2),
              word_around(matrix, packed_scales + 8 + j % 2 * 2));
  } else if (dtype == kQ4_K || dtype == kQ5_K) {
    const uint first = block * (dtype == kQ4_K ? 144 : 176);
    low = first + (dtype == kQ4_K ? 16 : 48) + j / 2 * 32;
    high = first + 16;
    group.scales = read128(matrix, row + first);
  } else if (dtype == kQ6_K) {
    low = 128 * block + j / 4 * 64 + j % 2 * 32;
    high = 128 * blocks + 64 * block + j / 4 * 32;
    group.scales.xy =
        uvec2(word_around(matrix, row + 208 * blocks + 2 * block), word_around(matrix, row + 192 * blocks + 2 * g));
  } else {
    group.low[0] = read128(matrix, row + 16 * g);
    const bool five_bits = dtype == kQ5_0 || dtype == kQ5_1;
    if (five_bits) group.high[0].x = read32(matrix, row + 16 * groups + 4 * g);
    const uint last_plane = row + (five_bits ? 20 : 16) * groups;
    if (dtype == kIq4_Xs) {
      group.scales.xy = read64(matrix, last_plane + 8 * block);
    } else if (dtype == kMxfp4) {
      group.scales.x = word_around(matrix, last_plane + g);
    } else {
      group.scales.x = has_offset(dtype) ? read32(matrix, last_plane + 4 * g) : word_around(matrix, last_plane + 2 * g);
    }
    return group;
  }
  [[unroll]] for (uint part = 0; part < 2; ++part) {
    group.low[part] = read128(matrix, row + low + 16 * part);
    if (dtype == kQ3_K || dtype == kQ5_K || dtype == kQ6_K) group.high[part] = read128(matrix, row + high + 16 * part);
  }
  return group;
}

// In each byte, which is below 128, without a borrow from the next.
uvec4 minus(uvec4 codes, uint zero_point) { return (codes + (128 - zero_point) * 0x01010101u) ^ 0x80808080u; }
uvec4 bits_of_each(uvec4 codes, uint lowest, uint mask) { return codes >> lowest & mask * 0x01010101u; }

// `book` has 16 bytes.
uint look_up(uvec4 book, uint nibbles) {
  uint values = 0;
  [[unroll]] for (int i = 0; i < 32; i += 8) {
    const uint code = nibbles >> i;
    const uvec2 eight = (code & 8) != 0 ? book.zw : book.xy;
    values |= bitfieldExtract((code & 4) != 0 ? eight.y : eight.x, int(code & 3) * 8, 8) << i;
  }
  return values;
}
uvec4 look_up(uvec4 book, uvec4 n) {
  return uvec4(look_up(book, n.x), look_up(book, n.y), look_up(book, n.z), look_up(book, n.w));
}

// The first (0) or second (1) 16 weights of group `g`.
Run decode(Group group, uint dtype, uint g, uint part) {
  const uint j = g % 8;
  const uvec4 low = part == 0 ? group.low[0] : group.low[1], high = part == 0 ? group.high[0] : group.high[1];
  const uvec4 nibbles = bits_of_each(group.low[0], 4 * part, 15);
  uvec4 s = group.scales;
  if (dtype == kQ8_0 || dtype == kQ4_0 || dtype == kQ5_0 || dtype == kIq4_Nl) s.x = half_of(s.x, g);
  if (dtype == kQ3_K || dtype == kQ6_K) s.x = half_of(s.x, g / 8);
  if (scales_each_run(dtype)) s.yz = uvec2(half_of(s.y, g), half_of(s.z, g));
  if (dtype == kMxfp4) s.x = mxfp4_exponent(group, g);
  const vec2 d = unpackHalf2x16(s.x);
  const uvec4 non_linear = uvec4(0xBFAD9881u, 0xF6EADDCFu, 0x26190D01u, 0x71594535u);
  switch (dtype) {
    case kQ8_0: return Run(low, d.x, 0);
    case kQ4_0: return Run(minus(nibbles, 8), d.x, 0);
    case kQ4_1: return Run(nibbles, d.x, d.y);
    case kQ5_0:
    case kQ5_1: {
      // The product moves each of four bits into a byte of its own.
      const uvec4 fifth = (uvec4(group.high[0].x >> 16 * part) >> uvec4(0, 4, 8, 12) & 15) * 0x02040810u & 0x10101010u;
      return dtype == kQ5_0 ? Run(minus(nibbles | fifth, 16), d.x, 0) : Run(nibbles | fifth, d.x, d.y);
    }
    case kQ2_K:
      return Run(bits_of_each(low, j % 4 * 2, 3), d.x * (s.y >> 8 * part & 15), -d.y * (s.y >> 8 * part + 4 & 15));
    case kQ3_K: {
      const uint six_bits = (s.y >> 8 * part + j / 4 * 4 & 15) | (s.z >> 8 * part + j / 2 * 2 & 3) << 4;
      return Run(minus(bits_of_each(low, j % 4 * 2, 3) | bits_of_each(high, j, 1) << 2, 4), d.x * (int(six_bits) - 32),
                 0);
    }
    case kQ4_K:
    case kQ5_K: {
      const uvec3 packed_scales = s.yzw >> j % 4 * 8;
      const uvec2 six_bits = j < 4 ? packed_scales.xy & 63
                                   : uvec2(packed_scales.z, packed_scales.z >> 4) & 15 | packed_scales.xy >> 2 & 48;
      return Run(bits_of_each(low, j % 2 * 4, 15) | bits_of_each(high, j, 1) << 4, d.x * six_bits.x, -d.y * six_bits.y);
    }
    case kQ6_K:
      return Run(minus(bits_of_each(low, j % 4 / 2 * 4, 15) | bits_of_each(high, j % 4 * 2, 3) << 4, 32),
                 d.x * bitfieldExtract(int(s.y), 8 * int(part), 8), 0);
    case kIq4_Nl: return Run(look_up(non_linear, nibbles), d.x, 0);
    case kIq4_Xs:
      return Run(look_up(non_linear, nibbles), d.x * (int(s.y >> 4 * j & 15 | (s.x >> 16 + 2 * j & 3) << 4) - 32), 0);
    default:
      return Run(look_up(uvec4(0x03020100u, 0x0C080604u, 0xFDFEFF00u, 0xF4F8FAFCu), nibbles),
                 uintBitsToFloat(s.x < 2 ? 0x00200000u << s.x : s.x - 1 << 23), 0);
  }
}

// Weights 4 * index to 4 * index + 3 of a run.
vec4 dequantized(Run run, uint dtype, uint index) {
  const vec4 scaled = run.scale * vec4(signed_bytes(run.codes[index]));
  return has_offset(dtype) ? scaled + run.offset : scaled;
}

#ifdef DOT_PRODUCT
int dot16(uvec4 left, uvec4 right, int sum) {
  [[unroll]] for (uint i = 0; i < 4; ++i) sum += dotPacked4x8EXT(int(left[i]), int(right[i]));
  return sum;
}

// Adds a group times 32 quantized activations. `x_scale` is their scale, then the sum of each 16 times that.
float add_group(float sum, uint dtype, Run first, Run second, uvec4 x_first, uvec4 x_second, vec3 x_scale) {
  const int start = dot16(first.codes, x_first, 0);
  const float products = scales_each_run(dtype) ? first.scale * start + second.scale * dot16(second.codes, x_second, 0)
                                                : first.scale * dot16(second.codes, x_second, start);
  sum = fma(products, x_scale.x, sum);
  if (!has_offset(dtype)) return sum;
  return sum + (scales_each_run(dtype) ? first.offset * x_scale.y + second.offset * x_scale.z
                                       : first.offset * (x_scale.y + x_scale.z));
}
#endif
