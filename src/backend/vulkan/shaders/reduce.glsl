// Reductions over a workgroup, for subgroups of any size from 4. Every thread calls them, and gets the result.

const uint kMostSubgroups = (threads + 3) / 4;
shared uint subgroup_results[kMostSubgroups];

void publish(uint result) {
  barrier();
  if (subgroupElect()) subgroup_results[gl_SubgroupID] = result;
  barrier();
}

float workgroup_sum(float value) {
  publish(floatBitsToUint(subgroupAdd(value)));
  float total = 0;
  for (uint i = 0; i < gl_NumSubgroups; ++i) total += uintBitsToFloat(subgroup_results[i]);
  return total;
}

float workgroup_max(float value) {
  publish(floatBitsToUint(subgroupMax(value)));
  float largest = uintBitsToFloat(subgroup_results[0]);
  for (uint i = 1; i < gl_NumSubgroups; ++i) largest = max(largest, uintBitsToFloat(subgroup_results[i]));
  return largest;
}

uint workgroup_sum(uint value) {
  publish(subgroupAdd(value));
  uint total = 0;
  for (uint i = 0; i < gl_NumSubgroups; ++i) total += subgroup_results[i];
  return total;
}

uint workgroup_min(uint value) {
  publish(subgroupMin(value));
  uint least = ~0u;
  for (uint i = 0; i < gl_NumSubgroups; ++i) least = min(least, subgroup_results[i]);
  return least;
}
