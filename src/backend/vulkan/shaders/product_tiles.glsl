// Brings the tiles of a product into shared memory, where a row of a or b is four packs of 16 bytes along k.
// A thread reads pieces into registers, and converts them only when it shares them. A piece is
//   one pack of a row; or, of an aligned transposed operand, one pack of each of four rows; or 16 quantized weights.

const uint kPack = 16 / ELEMENT_BYTES, kPacks = 4, kDepth = kPack * kPacks;
const uint kPitch = kPacks + 1;  // Spreads the rows over the banks.

#if defined(MATRICES) && ELEMENT_BYTES == 1
const uint kCellsPerPack = 2;  // The smallest matrices are 8 bytes deep.
shared uvec2 tiles[(kRows + kColumns) * kPitch * kCellsPerPack];
void put(uint row, uint pack, uvec4 bits) {
  tiles[(row * kPitch + pack) * 2] = bits.xy;
  tiles[(row * kPitch + pack) * 2 + 1] = bits.zw;
}
#else
const uint kCellsPerPack = 1;
shared uvec4 tiles[(kRows + kColumns) * kPitch];
void put(uint row, uint pack, uvec4 bits) { tiles[row * kPitch + pack] = bits; }
#endif

const bool kQuantizedB = b_type >= kQ8_0;
const uint kRuns = kDepth >= 16 ? kDepth / 16 : 1;
const bool kTransposesA = a_transposed && a_aligned, kTransposesB = b_transposed && b_aligned;
const uint kPiecesA = kTransposesA ? kRows : kRows * kPacks;
const uint kPiecesB = kQuantizedB ? kColumns * kRuns : kTransposesB ? kColumns : kColumns * kPacks;
const uint kPiecesPerThreadA = (kPiecesA + threads - 1) / threads,
           kPiecesPerThreadB = (kPiecesB + threads - 1) / threads;
const uint kHeld = kPiecesPerThreadA + kPiecesPerThreadB;  // A thread's pieces: those of a, and then those of b.

uvec3 origins[kHeld];
uvec4 held[kHeld * 4];
Group held_groups[kPiecesPerThreadB];
#ifdef QUANTIZED
vec4 held_scales[kPiecesPerThreadA];
shared vec4 activation_scales[kRows * kPacks / 2];
shared vec2 weight_scales[kColumns * kPacks];
#endif

struct Piece {
  bool of_b, exists, transposes;
  uint row, pack;  // In the tile. Of quantized weights, `pack` counts runs.
};

// Neighbouring threads take pieces that are neighbours in memory.
Piece piece_of(uint slot) {
  const bool of_b = slot >= kPiecesPerThreadA, transposes = of_b ? kTransposesB : kTransposesA;
  const uint index = (of_b ? slot - kPiecesPerThreadA : slot) * threads + thread_index();
  const uint count = of_b ? kPiecesB : kPiecesA, rows = of_b ? kColumns : kRows;
  const bool exists = count % threads == 0 || index < count;
  if (transposes) return Piece(of_b, exists, true, index % (rows / 4) * 4, index / (rows / 4));
  if (of_b ? b_transposed : a_transposed) return Piece(of_b, exists, false, index % rows, index / rows);
  const uint per_row = of_b && kQuantizedB ? kRuns : kPacks;
  return Piece(of_b, exists, false, index / per_row, index % per_row);
}

void find_origins() {
  [[unroll]] for (uint slot = 0; slot < kHeld; ++slot) {
    const Piece piece = piece_of(slot);
    origins[slot] =
        piece.exists ? origin_of(piece.of_b, (piece.of_b ? first_column : first_row) + piece.row) : uvec3(kOutside);
  }
}

// `bytes` of 1, 2, 4, 8 or 16, or zeros.
uvec4 read_elements(Address base, uint index, uint element_bytes, uint bytes) {
  if (index == kOutside) return uvec4(0);
  const uint offset = index * element_bytes;
  if (bytes == 16) return read128(base, offset);
  if (bytes == 8) return uvec4(read64(base, offset), 0, 0);
  return uvec4(bytes == 4 ? read32(base, offset) : bytes == 2 ? read16(base, offset) : read8(base, offset), 0, 0, 0);
}

// Past the last row or column of quantized weights the first is read: those sums are not written, or have zeros for a.
uint run_of(Piece piece, uint tile_k) { return tile_k + 16 * piece.pack < end_k ? tile_k / 16 + piece.pack : 0; }

void read_tiles(uint tile_k) {
  [[unroll]] for (uint slot = 0; slot < kHeld; ++slot) {
    const Piece piece = piece_of(slot);
    const uvec3 origin = origins[slot];
    const Address base = piece.of_b ? b : a;
    const uint size = bytes_of(piece.of_b ? b_type : a_type), at_k = tile_k + piece.pack * kPack;
    if (piece.of_b && kQuantizedB) {
      const uint row = origin.z != kOutside ? origin.z : 0;
      held_groups[slot - kPiecesPerThreadA] = read_group(b, b_type, row * b_row_bytes, k, run_of(piece, tile_k) / 2);
    } else if (piece.transposes) {
      [[unroll]] for (uint i = 0; i < kPack; ++i) {
        const uvec4 four = read_elements(base, element_index(piece.of_b, origin, at_k + i), size, 4 * size);
        if (kPack == 4) held[4 * slot + i % 4] = four;
        if (kPack == 8 && i % 2 == 0) held[4 * slot + i / 2 % 4].xy = four.xy;
        if (kPack == 8 && i % 2 == 1) held[4 * slot + i / 2 % 4].zw = four.xy;
      }
    } else if (piece.of_b ? b_aligned : a_aligned) {
      held[4 * slot] = read_elements(base, element_index(piece.of_b, origin, at_k), size, kPack * size);
    } else {
      uvec4 pack = uvec4(0);
      [[dont_unroll]] for (uint i = 0; i < kPack; ++i) {
        const uvec4 one = read_elements(base, element_index(piece.of_b, origin, at_k + i), size, size);
        const uvec4 placed = kPack == 2 ? one.xyxy : uvec4(one.x << i * size % 4 * 8);
        pack |= mix(uvec4(0), placed,
                    equal(kPack == 2 ? uvec4(0, 0, 1, 1) : uvec4(0, 1, 2, 3), uvec4(kPack == 2 ? i : i * size / 4)));
      }
      held[4 * slot] = pack;
    }
#ifdef QUANTIZED
    if (!piece.of_b) {
      const uint index = element_index(false, origin, at_k);
      held_scales[slot] = index != kOutside ? load(a_scales, kF32, index / 32 * 4, 4) : vec4(0);
    }
#endif
  }
}

// Four elements as they are stored, as the arithmetic takes them.
uvec4 converted(uint dtype, uvec4 bits) {
  return ELEMENT_BYTES == 4 && dtype != kF32 ? floatBitsToUint(widen(dtype, bits.xy)) : bits;
}

#if ELEMENT_BYTES == 2
// The conversion may truncate, so it is left nothing to round but subnormals.
f16vec4 rounded(vec4 values) { return f16vec4(uintBitsToFloat(floatBitsToUint(values) + 0x1000 & ~0x1FFFu)); }
#endif

void share_run(Piece piece, Run run) {
  const uint row = kRows + piece.row;
#ifdef QUANTIZED
  put(row, piece.pack, run.codes);
  weight_scales[piece.pack * kColumns + piece.row] = vec2(run.scale, run.offset);
#elif ELEMENT_BYTES == 4
  [[unroll]] for (uint i = 0; i < 4; ++i) put(row, i, floatBitsToUint(dequantized(run, b_type, i)));
#elif ELEMENT_BYTES == 2
  [[unroll]] for (uint i = 0; i < 2; ++i) {
    const f16vec4 first = rounded(dequantized(run, b_type, 2 * i)),
                  second = rounded(dequantized(run, b_type, 2 * i + 1));
    put(row, 2 * piece.pack + i,
        uvec4(packFloat2x16(first.xy), packFloat2x16(first.zw), packFloat2x16(second.xy), packFloat2x16(second.zw)));
  }
#endif
}

void share_tiles(uint tile_k) {
  [[unroll]] for (uint slot = 0; slot < kHeld; ++slot) {
    const Piece piece = piece_of(slot);
    if (!piece.exists) continue;
    const uint dtype = piece.of_b ? b_type : a_type, row = (piece.of_b ? kRows : 0) + piece.row;
    if (piece.of_b && kQuantizedB) {
      const uint run = run_of(piece, tile_k);
      share_run(piece, decode(held_groups[slot - kPiecesPerThreadA], b_type, run / 2, run % 2));
    } else if (piece.transposes) {
      [[unroll]] for (uint r = 0; r < 4; ++r) {
        uvec4 pack;
        [[unroll]] for (uint i = 0; i < 4; ++i) {
          const uvec4 bits = converted(dtype, held[4 * slot + i]);
          pack[i] = kPack == 4 ? bits[r] : bits[r / 2] >> r % 2 * 16 & 0xFFFF | bits[2 + r / 2] >> r % 2 * 16 << 16;
        }
        put(row + r, piece.pack, pack);
      }
    } else {
      put(row, piece.pack, converted(dtype, held[4 * slot]));
    }
#ifdef QUANTIZED
    if (!piece.of_b && piece.pack % 2 == 0) activation_scales[piece.pack / 2 * kRows + piece.row] = held_scales[slot];
#endif
  }
}
