#include <numeric>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"

namespace gpubench::reference {
namespace {

double inner(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

std::vector<double> unit_vector(DeviceTensor& qkv, std::int64_t row, std::int64_t first, std::int64_t size) {
  std::vector<double> values;
  for (std::int64_t i = 0; i < size; ++i) values.push_back(qkv(row, first + i));
  const double length = std::sqrt(inner(values, values) + GatedDeltaNet::kEpsilon);
  for (double& value : values) value /= length;
  return values;
}

// One row of a head's state, and how far from it, as a vector, fp32 may be. No step stretches what is already wrong.
class StateRow {
 public:
  explicit StateRow(std::vector<double> start) : values_(std::move(start)) {}

  void step(double rate, double time, double beta, const std::vector<double>& k, double v) {
    const double exponent = rate * (std::max(time, 0.0) + std::log1p(std::exp(-std::abs(time))));
    const double decay = std::exp(exponent);
    for (double& value : values_) value *= decay;
    const double before = length(), delta = beta * (v - inner(values_, k));
    for (std::size_t i = 0; i < k.size(); ++i) values_[i] += delta * k[i];
    drift_ = decay * drift_ + (8 + std::abs(exponent) * (16 + std::abs(time))) * kFloatRoundoff * before;
    noise_ = std::hypot(decay * noise_, roundoff() * beta * (std::abs(v) + before) + 4 * kFloatRoundoff * length());
  }

  Estimate at(std::size_t index) const { return {values_[index], drift_ + noise_, length()}; }
  Estimate times(const std::vector<double>& unit, double factor) const {
    return {factor * inner(values_, unit), factor * (drift_ + noise_ + roundoff() * length()), factor * length()};
  }

 private:
  double length() const { return std::sqrt(inner(values_, values_)); }
  double roundoff() const { return sum_roundoff(std::ssize(values_)); }

  std::vector<double> values_;
  double drift_ = 0;  // From the decay, whose errors may all lean one way.
  double noise_ = 0;  // From the rest, whose errors add like a random walk.
};

}  // namespace

void expect(Expectations& out, const CausalConv& op) {
  DeviceTensor x = out.read(op.x.tensor), weight = out.read(op.weight);
  DeviceTensor state = out.read(op.state), positions = out.read(op.positions);
  const std::int64_t channels = out[op.out].columns(), history = out[op.weight].columns() - 1;
  const std::int64_t tokens = out[op.out].rows() / out[op.positions].elements();
  const auto input = [&](std::int64_t sequence, std::int64_t token, std::int64_t channel) {
    if (token >= 0) return x(sequence * tokens + token, op.x.first + channel);
    return positions.integer(sequence) == 0 ? 0 : state((sequence + 1) * history + token, channel);
  };
  for (const std::int64_t i : out.sample(op.out)) {
    const std::int64_t row = i / channels, channel = i % channels;
    Sum sum;
    for (std::int64_t tap = 0; tap <= history; ++tap) {
      sum.add(weight(channel, tap) * input(row / tokens, row % tokens - history + tap, channel));
    }
    out.add(op.out, i, swish(sum.rounded()));
  }
  for (const std::int64_t i : out.sample(op.state)) {
    const std::int64_t row = i / channels;
    out.add_exact(op.state, i, input(row / history, tokens - history + row % history, i % channels));
  }
}

// The rows of a state do not depend on each other, so a few are followed through all the tokens.
void expect(Expectations& out, const GatedDeltaNet& op) {
  const graph::DeltaNetSize size = graph::size_of(out.graph(), op);
  DeviceTensor qkv = out.read(op.qkv), a = out.read(op.a.tensor), b = out.read(op.b.tensor);
  DeviceTensor rate = out.read(op.rate), dt_bias = out.read(op.dt_bias);
  DeviceTensor state = out.read(op.state), positions = out.read(op.positions);
  const std::int64_t dim = size.key_dim, key_width = size.key_heads * dim, width = size.heads * size.value_dim;
  for (const std::int64_t i : out.sample(Shape{size.sequences, size.heads, size.value_dim}, size.tokens * dim)) {
    const std::int64_t sequence = i / width, column = i % width, head = column / size.value_dim;
    std::vector<double> start(dim);
    for (std::int64_t j = 0; j < dim && positions.integer(sequence) != 0; ++j) start[j] = state(i, j);
    StateRow values(std::move(start));
    for (std::int64_t row = sequence * size.tokens; row < (sequence + 1) * size.tokens; ++row) {
      const std::int64_t q = head % size.key_heads * dim;
      values.step(rate[head], a(row, op.a.first + head) + dt_bias[head], logistic(b(row, op.b.first + head)),
                  unit_vector(qkv, row, key_width + q, dim), qkv(row, 2 * key_width + column));
      out.add(op.out, row * width + column,
              values.times(unit_vector(qkv, row, q, dim), 1 / std::sqrt(static_cast<double>(dim))));
    }
    for (std::int64_t j = 0; j < dim; ++j) out.add(op.state, i * dim + j, values.at(j));
  }
}

}  // namespace gpubench::reference
