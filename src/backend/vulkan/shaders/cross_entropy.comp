// A workgroup for each row of logits: its share of the mean loss, and its gradient.
#version 460
#include "common.glsl"
#include "reduce.glsl"

void main() {
  const uint row = group_index(), first = row * classes, label = load_integer(labels, row);
  float largest = kLowest, total = 0;
  for (uint i = thread_index(); i < classes; i += threads) largest = max(largest, load(logits, type, first + i));
  largest = workgroup_max(largest);
  for (uint i = thread_index(); i < classes; i += threads) total += exp(load(logits, type, first + i) - largest);
  total = workgroup_sum(total);

  if (thread_index() == 0)
    store(losses, kF32, row, (log(total) + (largest - load(logits, type, first + label))) / rows);
  const float factor = load(loss_scale, kF32, 0) / rows;
  for (uint i = thread_index(); i < classes; i += threads) {
    const float probability = exp(load(logits, type, first + i) - largest) / total;
    store(d_logits, gradient_type, first + i, factor * (probability - float(i == label)));
  }
}
