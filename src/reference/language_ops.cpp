#include <algorithm>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"

namespace gpubench::reference {
namespace {

// Relative, of an fp32 sum of `count` positive terms and the few operations after it.
double sum_roundoff(std::int64_t count) { return (16 + 4 * std::sqrt(static_cast<double>(count))) * kFloatRoundoff; }

double mean_of(DeviceTensor& x, std::int64_t row, std::int64_t width) {
  double sum = 0;
  for (std::int64_t k = 0; k < width; ++k) sum += x(row, k);
  return sum / static_cast<double>(width);
}

double inverse_rms(DeviceTensor& x, std::int64_t row, std::int64_t width, double epsilon, double centre = 0) {
  double squares = 0;
  for (std::int64_t k = 0; k < width; ++k) squares += (x(row, k) - centre) * (x(row, k) - centre);
  return 1 / std::sqrt(squares / static_cast<double>(width) + epsilon);
}

Estimate swiglu(const Estimate& gate, const Estimate& up) {
  constexpr double kSteepestSlope = 1.1;
  const double silu = gate.value / (1 + std::exp(-gate.value));
  const double silu_error =
      kSteepestSlope * gate.error + (16 + 4 * std::abs(gate.value)) * kFloatRoundoff * std::abs(silu);
  return {silu * up.value, silu_error * (std::abs(up.value) + up.error) + std::abs(silu) * up.error,
          gate.scale * up.scale};
}

// One row of MatVec's x as it enters the products.
struct InputRow {
  std::vector<double> plain, quantized;
  std::vector<double> doubt;  // One step, where x lies so near a tie that fp32 may round it the other way.
  std::vector<double> shift;  // With a layer norm: how far the rounding of its mean and of its terms may move x.
};

void quantize(InputRow& row) {
  constexpr std::size_t kBlock = 32;
  for (std::size_t first = 0; first + kBlock <= row.plain.size(); first += kBlock) {
    double largest = 0;
    for (std::size_t k = first; k < first + kBlock; ++k) largest = std::max(largest, std::abs(row.plain[k]));
    const double step = largest / 127;
    for (std::size_t k = first; k < first + kBlock; ++k) {
      const double steps = step == 0 ? 0 : row.plain[k] / step;
      row.quantized.push_back(std::round(steps) * step);
      row.doubt.push_back(0.5 - std::abs(steps - std::round(steps)) < 127 * 16 * kFloatRoundoff ? step : 0);
    }
  }
}

std::vector<InputRow> input_rows(const Expectations& out, const MatVec& op) {
  DeviceTensor x = out.read(op.x);
  std::optional<DeviceTensor> gain = out.read_if(op.norm_gain);
  std::optional<DeviceTensor> bias = out.read_if(op.norm_bias);
  const std::int64_t width = out[op.x].columns();
  std::vector<InputRow> rows;
  for (std::int64_t r = 0; r < out[op.x].rows(); ++r) {
    InputRow& row = rows.emplace_back();
    const double mean = bias ? mean_of(x, r, width) : 0;
    const double inverse = gain ? inverse_rms(x, r, width, op.epsilon, mean) : 1;
    for (std::int64_t k = 0; k < width; ++k) {
      const double factor = inverse * (gain ? (*gain)[k] : 1);
      row.plain.push_back((x(r, k) - mean) * factor + (bias ? (*bias)[k] : 0));
      if (bias) row.shift.push_back(sum_roundoff(width) * factor * (std::abs(mean) + 1 / inverse));
    }
    quantize(row);
  }
  return rows;
}

class RowProducts {
 public:
  RowProducts(const Expectations& out, const MatVec::Product& product, const std::vector<InputRow>& rows)
      : rows_(&rows),
        quantized_(is_quantized(out[product.weight].dtype)),
        outputs_(out[product.weight].rows()),
        weight_(out.read(product.weight)),
        bias_(out.read_if(product.bias)) {}

  Estimate at(std::int64_t index, double added = 0) {
    const InputRow& row = rows_->at(static_cast<std::size_t>(index / outputs_));
    Sum sum;
    Sum shift;
    double doubt = 0;
    for (std::size_t k = 0; k < row.plain.size(); ++k) {
      const double weight = weight_(index % outputs_, static_cast<std::int64_t>(k));
      sum.add(weight * (quantized_ ? row.quantized[k] : row.plain[k]));
      if (quantized_) doubt += std::abs(weight) * row.doubt[k];
      if (!row.shift.empty()) shift.add(weight * row.shift[k]);
    }
    sum.add(added);
    if (bias_) sum.add((*bias_)[index % outputs_]);
    Estimate estimate = sum.rounded();
    estimate.error += doubt + shift.scale() + sum_roundoff(std::ssize(row.plain)) * sum.scale();  // The norm's own sum.
    return estimate;
  }

 private:
  const std::vector<InputRow>* rows_;
  bool quantized_;
  std::int64_t outputs_;
  DeviceTensor weight_;
  std::optional<DeviceTensor> bias_;
};

// Which token, head and feature an element of an activation [sequences * T, heads * head_dim] is.
struct HeadIndex {
  std::int64_t sequence, position, head, feature;
};
// Without positions, every token counts as the cache's last.
HeadIndex head_index(const AttentionSize& size, std::int64_t heads, std::optional<DeviceTensor>& positions,
                     std::int64_t index) {
  const std::int64_t row = index / (heads * size.head_dim);
  const std::int64_t sequence = row / size.queries;
  const std::int64_t position = positions ? positions->integer(sequence) + row % size.queries : size.capacity - 1;
  return {sequence, position, index / size.head_dim % heads, index % size.head_dim};
}

}  // namespace

void expect(Expectations& out, const Embed& op) {
  DeviceTensor table = out.read(op.table);
  DeviceTensor tokens = out.read(op.tokens);
  DeviceTensor positions = out.read(op.positions);
  std::optional<DeviceTensor> position_table = out.read_if(op.position_table);
  const std::int64_t width = out[op.out].columns();
  const std::int64_t per_sequence = out[op.out].rows() / out[op.positions].elements();
  for (const std::int64_t i : out.sample(op.out)) {
    const std::int64_t sequence = i / width / per_sequence;
    const std::int64_t position = positions.integer(sequence) + i / width % per_sequence;
    const auto token = static_cast<std::int64_t>(tokens(sequence, position));
    // Some quantized weights are the difference of two terms as large as their neighbours.
    double neighbours = 0;
    const std::int64_t first = i % width / 32 * 32;
    for (std::int64_t k = first; k < std::min(first + 32, width); ++k) {
      neighbours = std::max(neighbours, std::abs(table(token, k)));
    }
    const double added = position_table ? (*position_table)(position, i % width) : 0;
    out.add(op.out, i, in_fp32(table(token, i % width) + added, neighbours + std::abs(added)));
  }
}

void expect(Expectations& out, const RmsNorm& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor gain = out.read(op.gain);
  const std::int64_t width = out[op.x].columns();
  for (const std::int64_t i : out.sample(op.y, width)) {
    const double y = gain[i % width] * x[i] * inverse_rms(x, i / width, width, op.epsilon);
    out.add(op.y, i, {y, sum_roundoff(width) * std::abs(y)});
  }
}

void expect(Expectations& out, const MatVec& op) {
  const std::vector<InputRow> rows = input_rows(out, op);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  std::optional<RowProducts> up;
  if (op.gated) up.emplace(out, op.products.at(1), rows);
  for (const MatVec::Product& product : op.products) {
    if (!product.out) continue;
    RowProducts products(out, product, rows);
    for (const std::int64_t i : out.sample(product.out, out[op.x].columns())) {
      const Estimate value = products.at(i, add ? (*add)[i] : 0);
      out.add(product.out, i, up ? swiglu(value, up->at(i)) : activated(op.activation, value));
    }
  }
}

void expect(Expectations& out, const SwiGlu& op) {
  DeviceTensor gate = out.read(op.gate);
  DeviceTensor up = out.read(op.up);
  for (const std::int64_t i : out.sample(op.out)) out.add(op.out, i, swiglu({gate[i]}, {up[i]}));
}

void expect(Expectations& out, const RopeAppend& op) {
  const AttentionSize size = size_of(out.graph(), op);
  std::optional<DeviceTensor> positions = out.read(op.positions);
  std::optional<DeviceTensor> frequencies = out.read_if(op.frequencies);
  const std::int64_t half = size.head_dim / 2;
  const auto turned = [&](DeviceTensor& x, std::int64_t i, const HeadIndex& at) {
    if (!frequencies) return Estimate{x[i]};
    const double angle = static_cast<float>(at.position) * static_cast<float>((*frequencies)[at.feature % half]);
    const double partner = at.feature < half ? -x[i + half] : x[i - half];
    return in_fp32(x[i] * std::cos(angle) + partner * std::sin(angle), std::abs(x[i]) + std::abs(partner));
  };

  if (std::optional<DeviceTensor> q = out.read_if(op.q)) {
    for (const std::int64_t i : out.sample(op.q)) {
      out.add(op.q_out, i, turned(*q, i, head_index(size, size.heads, positions, i)));
    }
  }
  DeviceTensor k = out.read(op.k);
  DeviceTensor v = out.read(op.v);
  for (const std::int64_t i : out.sample(op.k)) {
    const HeadIndex at = head_index(size, size.kv_heads, positions, i);
    const std::int64_t row = (at.sequence * size.kv_heads + at.head) * size.capacity + at.position;
    out.add(op.k_cache, row * size.head_dim + at.feature, turned(k, i, at));
    out.add_exact(op.v_cache, row * size.head_dim + at.feature, v[i]);
  }
}

void expect(Expectations& out, const Attention& op) {
  const AttentionSize size = size_of(out.graph(), op);
  const DType type = out[op.q].dtype;
  std::optional<DeviceTensor> positions = out.read_if(op.positions);
  DeviceTensor q = out.read(op.q);
  DeviceTensor keys = out.read(op.k_cache);
  DeviceTensor values = out.read(op.v_cache);
  const double score_scale = 1 / std::sqrt(static_cast<double>(size.head_dim));
  const std::int64_t most_keys = positions ? op.max_position + size.queries : size.capacity;
  for (const std::int64_t i : out.sample(op.out, most_keys * size.head_dim / 4 + 1)) {
    const HeadIndex at = head_index(size, size.heads, positions, i);
    const std::int64_t kv_head = at.head / (size.heads / size.kv_heads);
    std::vector<double> scores;
    double score_error = 0;
    for (std::int64_t key = 0; key <= at.position; ++key) {
      Sum score;
      for (std::int64_t d = 0; d < size.head_dim; ++d) {
        score.add(score_scale * q[i - at.feature + d] * keys(at.sequence, kv_head, key, d));
      }
      scores.push_back(score.value());
      score_error = std::max(score_error, score.as_product(type, DType::f32, Math::full).error);
    }
    const double largest = *std::ranges::max_element(scores);
    double total = 0;
    for (const double score : scores) total += std::exp(score - largest);

    Sum mixed;
    Sum unweighted;
    for (std::int64_t key = 0; key <= at.position; ++key) {
      const double value = values(at.sequence, kv_head, key, at.feature);
      mixed.add(std::exp(scores[static_cast<std::size_t>(key)] - largest) / total * value);
      unweighted.add(value);
    }
    Estimate estimate = mixed.as_product(type, type, Math::full);
    estimate.error += (2 * score_error + sum_roundoff(at.position) + 2 * unit_roundoff(type)) * mixed.scale() +
                      smallest_step(type) * unweighted.scale();
    out.add(op.out, i, estimate);
  }
}

void expect(Expectations& out, const LastRows& op) {
  DeviceTensor x = out.read(op.x);
  const std::int64_t width = out[op.x].columns();
  const std::int64_t per_sequence = out[op.x].rows() / out[op.out].rows();
  for (const std::int64_t i : out.sample(op.out)) {
    out.add_exact(op.out, i, x((i / width + 1) * per_sequence - 1, i % width));
  }
}

void expect(Expectations& out, const PickToken& op) {
  DeviceTensor logits = out.read(op.logits);
  DeviceTensor positions = out.read(op.positions);
  const std::int64_t vocabulary = out[op.logits].columns();
  for (const std::int64_t sequence : out.sample(op.positions, vocabulary)) {
    std::int64_t best = 0;
    for (std::int64_t token = 1; token < vocabulary; ++token) {
      if (logits(sequence, token) > logits(sequence, best)) best = token;
    }
    const std::int64_t position = positions.integer(sequence) + op.advance;
    out.add_exact(op.positions, sequence, static_cast<double>(position));
    out.add_exact(op.tokens, sequence * out[op.tokens].columns() + position, static_cast<double>(best));
  }
}

}  // namespace gpubench::reference
