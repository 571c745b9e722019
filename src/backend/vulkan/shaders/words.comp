// Streams memory 16 bytes at a time: copies, ramps, checksums, and the search for NaN and infinity.
#version 460
#include "common.glsl"
#include "reduce.glsl"

// Zeros stand for what lies past the end, which is only whole words where a tensor has smaller elements.
uvec4 read_pack(uint offset) {
  if (bytes - offset >= 16) return read128(from, offset);
  uvec4 pack = uvec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint at = offset + 4 * i;
    if (at < bytes) pack[i] = read32(from, at) & (bytes - at < 4 ? (1u << 8 * (bytes - at)) - 1 : ~0u);
  }
  return pack;
}

void write_pack(uint offset, uvec4 pack) {
  if (bytes - offset >= 16) {
    write128(to, offset, pack);
    return;
  }
  [[unroll]] for (uint i = 0; i < 3; ++i) {
    if (offset + 4 * i < bytes) write32(to, offset + 4 * i, pack[i]);
  }
}

bool has_non_finite(uvec4 pack) {
  const uint mask = type == kF64    ? 0x7FF00000
                    : type == kF32  ? 0x7F800000
                    : type == kF16  ? 0x7C00
                    : type == kBf16 ? 0x7F80
                                    : 0x7F;
  if (type == kF64) pack = pack.yyww;
  bool found = false;
  [[unroll]] for (uint shift = 0; shift < 32; shift += 8 * bytes_of(type)) found =
      found || any(equal(pack >> shift & mask, uvec4(mask)));
  return found;
}

void main() {
  if (mode == kEmpty) return;
  const uint first = group_index() * threads * packs_per_thread + thread_index(), packs = divide_up(bytes, 16);
  uvec4 held[packs_per_thread];
  [[unroll]] for (uint i = 0; i < packs_per_thread; ++i) {
    const uint pack = first + i * threads;
    if (mode == kWriteRamp) {
      held[i] = key + (4 * pack + uvec4(0, 1, 2, 3)) * 0x9E3779B1u;
    } else {
      held[i] = pack < packs ? read_pack(16 * pack) : uvec4(0);
    }
  }
  uvec4 sum = uvec4(0);
  [[unroll]] for (uint i = 0; i < packs_per_thread; ++i) {
    const uint pack = first + i * threads;
    if ((mode == kCopy || mode == kWriteRamp) && pack < packs) write_pack(16 * pack, held[i]);
    if (mode == kFindNonFinite && has_non_finite(held[i])) atomicOr(Bits32(to).value, 1);
    sum += held[i];
  }
  if (mode != kChecksum) return;
  const uint total = workgroup_sum(sum.x + sum.y + sum.z + sum.w);
  if (thread_index() == 0) write32(to, 4 * group_index(), total);
}
