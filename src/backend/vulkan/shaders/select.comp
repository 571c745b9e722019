// Choices among `count` candidates.
//   kPickToken      a workgroup for each sequence: the first largest logit. `ids` has rows of `pitch` tokens
//   kTopK           a workgroup for each token: its experts, each of which counts those that come before it
//   kGroupByExpert  a workgroup for each expert: the slots that chose it, in any order, after their count
#version 460
#include "common.glsl"
#include "reduce.glsl"

shared uint found;
shared int orders[most_experts];
shared uint ranks[most_experts];

void pick_token() {
  const uint sequence = group_index();
  float best = uintBitsToFloat(0xFF800000u);
  uint place = 0;
  for (uint i = thread_index() * width; i < count; i += threads * width) {
    const vec4 values = load(logits, kF32, sequence * count + i, width);
    [[unroll]] for (uint j = 0; j < width; ++j) {
      if (values[j] > best) place = i + j;
      if (values[j] > best) best = values[j];
    }
  }
  place = workgroup_min(workgroup_max(best) == best ? place : count - 1);
  if (thread_index() != 0) return;
  const uint position = load_integer(positions, sequence) + advance;
  write32(positions, 4 * sequence, position);
  write32(ids, 4 * (sequence * pitch + position), place);
}

float logit(uint expert) { return load(logits, kF32, group_index() * pitch + expert); }

// Ordered as the logits are, with both zeros equal and a NaN as infinity, so that ranks are distinct whatever they
// hold.
int order_of(uint expert) {
  const uint bits = load_integer(logits, group_index() * pitch + expert), size = bits & 0x7FFFFFFF;
  return size > 0x7F800000 ? 0x7F800000 : bits == size ? int(size) : -int(size);
}

void top_k() {
  float largest = kLowest, total = 0;
  for (uint expert = thread_index(); expert < count; expert += threads) {
    orders[expert] = order_of(expert);
    largest = max(largest, logit(expert));
  }
  largest = workgroup_max(largest);
  for (uint expert = thread_index(); expert < count; expert += threads) {
    uint rank = 0;
    for (uint other = 0; other < count; ++other) rank += uint(orders[other] >= orders[expert] + int(other >= expert));
    ranks[expert] = rank;
    if (rank < chosen || renormalize == 0) total += exp(logit(expert) - largest);
  }
  total = workgroup_sum(total);
  for (uint expert = thread_index(); expert < count; expert += threads) {
    if (ranks[expert] >= chosen) continue;
    const uint slot = group_index() * chosen + ranks[expert];
    write32(ids, 4 * slot, expert);
    store(weights, kF32, slot, exp(logit(expert) - largest) / total);
  }
}

void group_by_expert() {
  const uint list = 4 * group_index() * (count / chosen + 1);
  if (thread_index() == 0) found = 0;
  barrier();
  for (uint slot = thread_index(); slot < count; slot += threads) {
    if (load_integer(ids, slot) == group_index()) write32(slots, list + 4 * (atomicAdd(found, 1) + 1), slot);
  }
  barrier();
  if (thread_index() == 0) write32(slots, list, found);
}

void main() {
  if (mode == kPickToken) pick_token();
  if (mode == kTopK) top_k();
  if (mode == kGroupByExpert) group_by_expert();
}
