#include <algorithm>
#include <numeric>

#include "gpubench/quantized.hpp"
#include "graph/describe.hpp"
#include "reference/estimates.hpp"

namespace gpubench::reference {
namespace {

// `size` values of one row from `first` on, after an RMS norm if there is a gain.
std::vector<Estimate> rms_normalized(DeviceTensor& x, std::int64_t row, std::int64_t first, std::int64_t size,
                                     std::optional<DeviceTensor>& gain, double epsilon) {
  double mean_square = 0;
  for (std::int64_t i = 0; i < size; ++i) mean_square += std::pow(x(row, first + i), 2) / static_cast<double>(size);
  std::vector<Estimate> values;
  for (std::int64_t i = 0; i < size; ++i) {
    const double value = x(row, first + i) * (gain ? (*gain)[i] / std::sqrt(mean_square + epsilon) : 1);
    values.push_back({value, gain ? sum_roundoff(size) * std::abs(value) : 0, std::abs(value)});
  }
  return values;
}

// One value of a head, as a cache of this type holds it. In q8_0 it is half a step from the nearest integer's, and
// then the step is rounded to fp16.
Estimate as_cached(DType type, const std::vector<Estimate>& head, std::int64_t feature) {
  Estimate value = head[feature];
  if (!is_quantized(type)) return value;
  const int block = block_format(type).weights;
  double largest = 0;
  for (const Estimate& each : std::span(head).subspan(feature / block * block, block)) {
    largest = std::max(largest, std::abs(each.value) + each.error);
  }
  value.error += largest / 254 + 16 * kFloatRoundoff * largest;
  value.error += unit_roundoff(DType::f16) * (std::abs(value.value) + value.error) + 64 * smallest_step(DType::f16);
  value.scale = largest;
  return value;
}

}  // namespace

// The choice is made from the logits that the device holds, so no near tie leaves it in doubt.
void expect(Expectations& out, const TopK& op) {
  DeviceTensor logits = out.read(op.logits);
  const std::int64_t chosen = out[op.ids].columns();
  for (const std::int64_t row : out.sample(Shape{out[op.ids].rows()}, 16 * op.experts)) {
    std::vector<std::int64_t> order(op.experts);
    std::iota(order.begin(), order.end(), 0);
    const auto key = [&](std::int64_t expert) {
      return std::isnan(logits(row, expert)) ? HUGE_VAL : logits(row, expert);
    };
    std::ranges::stable_sort(order, std::ranges::greater{}, key);
    const auto lag = [&](std::int64_t rank) { return logits(row, order[0]) - logits(row, order[rank]); };
    double total = 0;
    for (std::int64_t rank = 0; rank < (op.renormalize ? chosen : op.experts); ++rank) total += std::exp(-lag(rank));
    for (std::int64_t rank = 0; rank < chosen; ++rank) {
      const double weight = std::exp(-lag(rank)) / total;
      const double relative = sum_roundoff(op.experts) + 4 * lag(rank) * kFloatRoundoff;
      out.add_exact(op.ids, row * chosen + rank, static_cast<double>(order[rank]));
      out.add(op.weights, row * chosen + rank, {weight, relative * weight, weight});
    }
  }
}

void expect(Expectations& out, const Rope& op) {
  const graph::AttentionSize size = graph::size_of(out.graph(), op);
  DeviceTensor qkv = out.read(op.qkv.tensor), positions = out.read(op.positions);
  DeviceTensor frequencies = out.read(op.frequencies);
  std::optional<DeviceTensor> q_gain = out.read_if(op.q_gain), k_gain = out.read_if(op.k_gain), no_gain;
  const std::int64_t dim = size.head_dim, pairs = out[op.frequencies].elements();
  const auto position_of = [&](std::int64_t row) { return positions.integer(row / size.queries) + row % size.queries; };
  const auto head_at = [&](std::int64_t row, std::int64_t head, std::optional<DeviceTensor>& gain) {
    return rms_normalized(qkv, row, op.qkv.first + head * dim, dim, gain, op.epsilon);
  };
  const auto rotated = [&](std::int64_t row, std::vector<Estimate> head) {
    const Estimate scale{op.scale, kFloatRoundoff * std::abs(op.scale), std::abs(op.scale)};
    for (std::int64_t j = 0; j < pairs; ++j) {
      const double angle = static_cast<float>(position_of(row)) * static_cast<float>(frequencies[j]);
      const Estimate first = head[j], second = head[j + pairs];
      head[j] = multiplied(scale, turned(first, second, -angle));
      head[j + pairs] = multiplied(scale, turned(second, first, angle));
    }
    return head;
  };

  for (const std::int64_t i : out.sample(op.out, 16 * dim)) {
    const std::int64_t row = i / dim / size.heads;
    out.add(op.out, i, rotated(row, head_at(row, i / dim % size.heads, q_gain))[i % dim]);
  }
  const DType type = out[op.k_cache].dtype;
  for (const std::int64_t i : out.sample(Shape{out[op.out].rows(), size.kv_heads * dim}, 16 * dim)) {
    const std::int64_t row = i / dim / size.kv_heads, head = i / dim % size.kv_heads;
    const std::int64_t cache = row / size.queries * size.kv_heads + head;
    const std::int64_t slot = (cache * size.capacity + position_of(row) % size.capacity) * dim + i % dim;
    out.add(op.k_cache, slot, as_cached(type, rotated(row, head_at(row, size.heads + head, k_gain)), i % dim));
    out.add(op.v_cache, slot, as_cached(type, head_at(row, size.heads + size.kv_heads + head, no_gain), i % dim));
  }
}

void expect(Expectations& out, const RmsNorm& op) {
  DeviceTensor x = out.read(op.x);
  std::optional<DeviceTensor> gain = out.read(op.gain), gate = out.read_if(op.gate.tensor), add = out.read_if(op.add);
  const std::int64_t width = out[op.x].columns(), size = out[op.gain].elements();
  for (const std::int64_t i : out.sample(op.out, 2 * size)) {
    const std::int64_t row = i / width, column = i % width;
    Estimate value = rms_normalized(x, row, column / size * size, size, gain, op.epsilon)[column % size];
    if (gate) {
      const double z = (*gate)(row, op.gate.first + column);
      value = multiplied(value, swish({z, 0, std::abs(z)}));
    }
    const double added = add ? (*add)[i] : 0;
    out.add(op.out, i, {value.value + added, value.error, value.scale + std::abs(added)});
  }
}

void expect(Expectations& out, const SigmoidGate& op) {
  DeviceTensor x = out.read(op.x), gate = out.read(op.gate.tensor);
  const std::int64_t width = out[op.x].columns();
  for (const std::int64_t i : out.sample(op.out)) {
    const double z = gate(i / width, op.gate.first + (op.per_row ? 0 : i % width)), share = logistic(z);
    const double error = (16 + 4 * std::abs(z)) * kFloatRoundoff * share + 2 * smallest_step(DType::f32);
    out.add(op.out, i, multiplied({x[i], 0, std::abs(x[i])}, {share, error, 1}));
  }
}

}  // namespace gpubench::reference
