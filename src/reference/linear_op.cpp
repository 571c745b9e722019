#include <algorithm>
#include <map>
#include <numbers>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"

namespace gpubench::reference {
namespace {

// One row of norm(x) as it enters the products.
struct InputRow {
  std::vector<double> plain, quantized;
  std::vector<double> doubt;  // One step, where x lies so near a tie that fp32 may round it the other way.
  std::vector<double> shift;  // With a layer norm: how far the rounding of its mean and of its terms may move x.
};

void quantize(InputRow& row, std::size_t block) {
  for (std::size_t first = 0; first + block <= row.plain.size(); first += block) {
    double largest = 0;
    for (std::size_t k = first; k < first + block; ++k) {
      if (std::isnan(row.plain[k]) || std::abs(row.plain[k]) > largest) largest = std::abs(row.plain[k]);
    }
    const double step = largest / 127;
    for (std::size_t k = first; k < first + block; ++k) {
      const double steps = step == 0 ? 0 : row.plain[k] / step;
      const double slack = 127 * 16 * kFloatRoundoff + (row.shift.empty() || step == 0 ? 0 : 2 * row.shift[k] / step);
      row.quantized.push_back(std::round(steps) * step);
      row.doubt.push_back(0.5 - std::abs(steps - std::round(steps)) < slack ? step : 0);
    }
  }
}

// The sums before the op's ending, as the plan's numerics allow them to be.
class Sums {
 public:
  Sums(const Expectations& out, const Linear& op)
      : out_(out), op_(op), x_(out.read(op.x)), bias_(out.read_if(op.bias)), width_(out[op.x].columns()) {
    for (const TensorId weight : op.weights) weights_.push_back(out.read(weight));
  }

  Estimate at(std::int64_t row, std::int64_t column, double added = 0) {
    std::size_t matrix = 0;
    std::int64_t within = column;
    while (within >= out_[op_.weights[matrix]].rows()) within -= out_[op_.weights[matrix++]].rows();
    const DType weight_type = out_[op_.weights[matrix]].dtype;
    const bool int8 = is_quantized(weight_type) && out_.numerics().int8_block != 0;

    const InputRow& x = input(row);
    Sum sum, shift;
    double doubt = 0, operand_squares = 0;
    for (std::size_t k = 0; k < x.plain.size(); ++k) {
      const double weight = weights_[matrix](within, static_cast<std::int64_t>(k));
      sum.add(weight * (int8 ? x.quantized.at(k) : x.plain[k]));
      if (int8) doubt += std::abs(weight) * x.doubt[k];
      if (!x.shift.empty()) shift.add(weight * x.shift[k]);
      operand_squares += weight * weight + x.plain[k] * x.plain[k];
    }
    const double terms = sum.scale() - std::abs(sum.value());
    sum.add(added);
    if (bias_) sum.add((*bias_)[column]);
    Estimate estimate =
        out_.numerics().rounded_operands ? rounded(sum, weight_type, terms, std::sqrt(operand_squares)) : sum.rounded();
    estimate.error += doubt + shift.scale() + sum_roundoff(width_) * sum.scale();  // The norm's own sum.
    return estimate;
  }

 private:
  // Each rounding errs by at most one roundoff of its term, or half a step where that is subnormal, and they add like a
  // random walk, of which this allows over six deviations. `terms` and `operands` are the roots of their sums of
  // squares.
  Estimate rounded(const Sum& sum, DType weight_type, double terms, double operands) const {
    const DType type = out_[op_.x].dtype, sum_type = op_.out ? out_[op_.out].dtype : type;
    const double roundings = (op_.norm_gain ? 1 : 0) + (weight_type != type ? 1 : 0);
    Estimate estimate = sum.as_product(type, sum_type, out_.numerics().fp16_sums ? Math::fp16_sum : Math::full);
    estimate.error += std::sqrt(roundings) * (4 * unit_roundoff(type) * terms + 2 * smallest_step(type) * operands);
    return estimate;
  }

  const InputRow& input(std::int64_t r) {
    const auto [entry, is_new] = rows_.try_emplace(r);
    InputRow& row = entry->second;
    if (!is_new) return row;
    std::optional<DeviceTensor> gain = out_.read_if(op_.norm_gain), bias = out_.read_if(op_.norm_bias);
    double mean = 0, variance = 0;
    for (std::int64_t k = 0; bias && k < width_; ++k) mean += x_(r, k) / static_cast<double>(width_);
    for (std::int64_t k = 0; k < width_; ++k) variance += std::pow(x_(r, k) - mean, 2) / static_cast<double>(width_);
    const double deviation = std::sqrt(variance + op_.epsilon);
    for (std::int64_t k = 0; k < width_; ++k) {
      const double factor = gain ? (*gain)[k] / deviation : 1;
      row.plain.push_back((x_(r, k) - mean) * factor + (bias ? (*bias)[k] : 0));
      if (bias) row.shift.push_back(sum_roundoff(width_) * std::abs(factor) * (std::abs(mean) + deviation));
    }
    if (const int block = out_.numerics().int8_block) quantize(row, static_cast<std::size_t>(block));
    return row;
  }

  const Expectations& out_;
  const Linear& op_;
  DeviceTensor x_;
  std::optional<DeviceTensor> bias_;
  std::int64_t width_;
  std::vector<DeviceTensor> weights_;
  std::map<std::int64_t, InputRow> rows_;
};

Estimate glu(Glu kind, Estimate gate, Estimate up) {
  if (kind == Glu::geglu) {
    constexpr double kSteepestSlope = 1.13;
    const double x = gate.value, inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
    const double gelu = x * logistic(2 * inner);  // The same as x * (1 + tanh(inner)) / 2, but with no cancellation.
    const double error = kSteepestSlope * gate.error + (16 + 16 * std::abs(inner)) * kFloatRoundoff * std::abs(gelu);
    return multiplied({gelu, error, gate.scale}, up);
  }
  if (kind == Glu::swiglu) return multiplied(swish(gate), up);
  gate.value = std::min<double>(gate.value, kGluLimit);
  up.value = std::clamp<double>(up.value, -kGluLimit, kGluLimit) + 1;
  return multiplied(swish(gate, kGluAlpha), up);
}

// Element (row, column) of the `width` that a Linear without `append` gives.
Estimate finished(const Linear& op, Sums& sums, std::int64_t row, std::int64_t column, std::int64_t width,
                  double added = 0) {
  const Estimate sum = sums.at(row, column, added);
  return op.glu != Glu::none ? glu(op.glu, sum, sums.at(row, width + column)) : activated(op.activation, sum);
}

void expect_append(Expectations& out, const Linear& op, Sums& sums) {
  const graph::AttentionSize size = graph::append_size(out.graph(), op);
  DeviceTensor positions = out.read(op.append.positions);
  std::optional<DeviceTensor> frequencies = out.read_if(op.append.frequencies);
  const std::int64_t rows = out[op.x].rows(), terms = 2 * out[op.x].columns(), half = size.head_dim / 2;
  const std::int64_t q_width = size.heads * size.head_dim, kv_width = size.kv_heads * size.head_dim;
  const auto position_of = [&](std::int64_t row) { return positions.integer(row / size.queries) + row % size.queries; };
  const auto rotated = [&](std::int64_t row, std::int64_t column) {
    if (!frequencies) return sums.at(row, column);
    const std::int64_t feature = column % size.head_dim;
    const double angle = static_cast<float>(position_of(row)) * static_cast<float>((*frequencies)[feature % half]);
    return feature < half ? turned(sums.at(row, column), sums.at(row, column + half), -angle)
                          : turned(sums.at(row, column), sums.at(row, column - half), angle);
  };

  if (op.out) {
    for (const std::int64_t i : out.sample(op.out, terms)) out.add(op.out, i, rotated(i / q_width, i % q_width));
  }
  for (const std::int64_t i : out.sample(Shape{rows, kv_width}, terms)) {
    const std::int64_t row = i / kv_width, column = i % kv_width;
    const std::int64_t head = row / size.queries * size.kv_heads + column / size.head_dim;
    const std::int64_t slot = (head * size.capacity + position_of(row)) * size.head_dim + column % size.head_dim;
    out.add(op.append.k_cache, slot, rotated(row, q_width + column));
    out.add(op.append.v_cache, slot, sums.at(row, q_width + kv_width + column));
  }
}

}  // namespace

void expect(Expectations& out, const Linear& op) {
  Sums sums(out, op);
  if (op.append.k_cache) return expect_append(out, op, sums);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  const std::int64_t width = out[op.out].columns();
  for (const std::int64_t i : out.sample(op.out, out[op.x].columns())) {
    out.add(op.out, i, finished(op, sums, i / width, i % width, width, add ? (*add)[i] : 0));
  }
}

void expect(Expectations& out, const ExpertLinear& op) {
  const graph::ExpertSize size = graph::size_of(out.graph(), op);
  Sums sums(out, op.linear);
  DeviceTensor ids = out.read(op.ids);
  std::optional<DeviceTensor> weights = out.read_if(op.weights), add = out.read_if(op.linear.add);
  const auto of_slot = [&](std::int64_t slot, std::int64_t column) {
    const std::int64_t row = weights ? slot : slot / size.chosen;
    return finished(op.linear, sums, row, ids.integer(slot) * size.n + column, op.experts * size.n);
  };
  for (const std::int64_t i : out.sample(op.linear.out, size.k * (weights ? size.chosen : 1))) {
    const std::int64_t row = i / size.n, column = i % size.n;
    if (!weights) {
      out.add(op.linear.out, i, of_slot(row, column));
      continue;
    }
    Sum mixed;
    Estimate parts;
    for (std::int64_t slot = row * size.chosen; slot < (row + 1) * size.chosen; ++slot) {
      const Estimate part = multiplied({(*weights)[slot], 0, std::abs((*weights)[slot])}, of_slot(slot, column));
      mixed.add(part.value);
      parts.error += part.error;
      parts.scale += part.scale;
    }
    if (add) mixed.add((*add)[i]);
    out.add(op.linear.out, i,
            {mixed.value(), mixed.rounded().error + parts.error, std::max(mixed.scale(), parts.scale)});
  }
}

}  // namespace gpubench::reference
