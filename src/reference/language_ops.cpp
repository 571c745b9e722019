#include <algorithm>
#include <map>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"

namespace gpubench::reference {
namespace {

// Which token, head and feature an element of an activation [sequences * T, heads * head_dim] is.
struct HeadIndex {
  std::int64_t sequence, position, head, feature;
};
// Without positions, every token counts as the cache's last.
HeadIndex head_index(const graph::AttentionSize& size, std::optional<DeviceTensor>& positions, std::int64_t index) {
  const std::int64_t row = index / (size.heads * size.head_dim);
  const std::int64_t sequence = row / size.queries;
  const std::int64_t position = positions ? positions->integer(sequence) + row % size.queries : size.capacity - 1;
  return {sequence, position, index / size.head_dim % size.heads, index % size.head_dim};
}

void softmax(std::vector<double>& scores) {
  const double largest = *std::ranges::max_element(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - largest);
  for (double& score : scores) score /= total;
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
    out.add(op.out, i,
            in_fp32(op.scale * table(token, i % width) + added, std::abs(op.scale) * neighbours + std::abs(added)));
  }
}

void expect(Expectations& out, const Attention& op) {
  const graph::AttentionSize size = graph::size_of(out.graph(), op);
  const DType type = out[op.q].dtype;
  std::optional<DeviceTensor> positions = out.read_if(op.positions);
  DeviceTensor q = out.read(op.q);
  DeviceTensor keys = out.read(op.k_cache);
  DeviceTensor values = out.read(op.v_cache);
  const double score_scale = graph::score_scale(out.graph(), op);
  std::optional<DeviceTensor> sinks = out.read_if(op.sinks);
  // Each rounding of a dequantized value errs by at most one roundoff, and they add like a random walk.
  const double cache_roundoff = out.numerics().rounded_operands ? 4 * unit_roundoff(type) : 0;
  const std::int64_t most_keys = positions ? std::min(op.max_position + size.queries, size.capacity) : size.capacity;
  std::map<std::int64_t, std::pair<std::vector<double>, double>> by_head;  // The outputs of a head share these.
  for (const std::int64_t i : out.sample(op.out, most_keys * size.head_dim / 4 + 1)) {
    const HeadIndex at = head_index(size, positions, i);
    const std::int64_t kv_head = at.head / (size.heads / size.kv_heads);
    const std::int64_t first_key = op.window != 0 ? std::max<std::int64_t>(at.position + 1 - op.window, 0) : 0;
    const auto row_of = [&](std::int64_t key) {
      return (at.sequence * size.kv_heads + kv_head) * size.capacity + key % size.capacity;
    };
    auto& [probabilities, score_error] = by_head[i / size.head_dim];
    if (probabilities.empty()) {
      for (std::int64_t key = first_key; key <= at.position; ++key) {
        const std::int64_t row = row_of(key);
        Sum score;
        for (std::int64_t d = 0; d < size.head_dim; ++d) {
          score.add(score_scale * q[i - at.feature + d] * keys(row, d));
        }
        probabilities.push_back(score.value());
        score_error = std::max(score_error, score.as_product(type, DType::f32, Math::full).error +
                                                cache_roundoff * (score.scale() - std::abs(score.value())));
      }
      if (sinks) {
        probabilities.push_back((*sinks)[at.head]);
        score_error = std::max(score_error, 4 * kFloatRoundoff * std::abs(probabilities.back()));
      }
      softmax(probabilities);
    }

    Sum mixed;
    Sum unweighted;
    for (std::int64_t key = first_key; key <= at.position; ++key) {
      const double value = values(row_of(key), at.feature);
      mixed.add(probabilities[static_cast<std::size_t>(key - first_key)] * value);
      unweighted.add(value);
    }
    Estimate estimate = mixed.as_product(type, type, Math::full);
    estimate.error +=
        (2 * score_error + sum_roundoff(at.position - first_key) + 2 * unit_roundoff(type) + cache_roundoff) *
            mixed.scale() +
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
