// Checks words against a pattern or a copy. Not every card has 64-bit atomics, so a check gathers its findings in
// 32-bit words, and one thread then adds those to the tally.
#version 460
#include "common.glsl"
#include "seeded.glsl"

layout(buffer_reference, buffer_reference_align = 8) buffer Tally { uint64_t checked, wrong, last_wrong, wrong_bits; };
layout(buffer_reference, buffer_reference_align = 4) buffer Findings { uint checked, wrong, last_wrong, wrong_bits; };

const uint kAddress = 1, kRandom = 3;  // As MemoryPattern::Kind numbers them.

uvec2 cell_pattern(uint kind, uint64_t stream, uint64_t cell) {
  return unpackUint2x32(kind == kRandom ? seeded_bits(stream, cell) : kind == kAddress ? 8 * cell : stream);
}

uvec4 pattern(uint kind, bool inverted, uint pack) {
  const uint64_t stream = packUint2x32(read64(key, 0)), cell = first_cell + 2 * pack;
  const uvec4 bits = uvec4(cell_pattern(kind, stream, cell), cell_pattern(kind, stream, cell + 1));
  return inverted ? ~bits : bits;
}

void add_to_tally() {
  Findings found = Findings(findings);
  Tally total = Tally(tally);
  total.checked += found.checked;
  total.wrong += found.wrong;
  if (found.wrong != 0) total.last_wrong = max(total.last_wrong, 2 * first_cell + found.last_wrong);
  total.wrong_bits |= found.wrong_bits;
  write128(findings, 0, uvec4(0));
}

void main() {
  if (mode == kAddToTally) {
    if (thread_index() == 0) add_to_tally();
    return;
  }
  Findings found = Findings(findings);
  const uint per_group = threads * packs_per_thread;
  const uint first = (descending != 0 ? divide_up(packs, per_group) - 1 - group_index() : group_index()) * per_group;
  uint checked = 0;
  for (uint pack = first + thread_index(); pack < min(first + per_group, packs); pack += threads) {
    if (mode == kCompareBits || expected_kind != 0) {
      const uvec4 right =
          mode == kCompareBits ? read128(expected, 16 * pack) : pattern(expected_kind, expected_inverted, pack);
      const uvec4 difference = read128(words, 16 * pack) ^ right;
      checked += 4;
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        if (difference[i] == 0) continue;
        atomicAdd(found.wrong, 1);
        atomicMax(found.last_wrong, 4 * pack + i);
        atomicOr(found.wrong_bits, difference[i]);
      }
    }
    if (mode == kTestMemory && next_kind != 0) write128(words, 16 * pack, pattern(next_kind, next_inverted, pack));
  }
  checked = subgroupAdd(checked);
  if (subgroupElect() && checked != 0) atomicAdd(found.checked, checked);
}
