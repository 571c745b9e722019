#include <algorithm>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// A smaller probability may count as zero, which keeps subnormal numbers out of the products.
constexpr double kNegligible = 0x1p-48;

enum class Part : std::uint8_t { query, key, value };
constexpr std::int64_t kParts = 3;

// Where one head of one sequence lies in the op's tensors.
struct Head {
  SelfAttentionSize size;
  std::int64_t number;  // sequence * heads + head

  std::int64_t row(std::int64_t token) const { return number / size.heads * size.tokens + token; }
  std::int64_t in_qkv(Part part, std::int64_t token, std::int64_t d) const {
    const std::int64_t third = row(token) * kParts + static_cast<std::int64_t>(part);
    return (third * size.heads + number % size.heads) * size.head_dim + d;
  }
  std::int64_t in_out(std::int64_t token, std::int64_t d) const {
    return (row(token) * size.heads + number % size.heads) * size.head_dim + d;
  }
  std::int64_t in_probabilities(std::int64_t query, std::int64_t key) const {
    return (number * size.tokens + query) * size.padded_tokens + key;
  }
  double score_scale() const { return 1 / std::sqrt(static_cast<double>(size.head_dim)); }
};

// What one query costs. Beside its products, each key takes about as long as 32 more.
std::int64_t terms_of_query(const SelfAttentionSize& size) { return size.tokens * (size.head_dim + 32); }

// The sum of estimates times exact factors. Their errors may lean one way, but do not follow the factors' signs.
class WeightedSum {
 public:
  void add(const Estimate& term, double factor) {
    values_.add(term.value * factor);
    errors_.add(term.error * factor);
  }
  Estimate as_product(DType type, Math math) const {
    Estimate sum = values_.as_product(type, type, math);
    sum.error += errors_.scale();
    return sum;
  }

 private:
  Sum values_, errors_;
};

std::vector<Estimate> probabilities_of(DeviceTensor& qkv, const Head& head, std::int64_t query, DType type, Math math) {
  std::vector<double> scores;
  double score_error = 0;
  for (std::int64_t key = 0; key < head.size.tokens; ++key) {
    Sum score;
    for (std::int64_t d = 0; d < head.size.head_dim; ++d) {
      score.add(head.score_scale() * qkv[head.in_qkv(Part::query, query, d)] * qkv[head.in_qkv(Part::key, key, d)]);
    }
    scores.push_back(score.value());
    score_error = std::max(score_error, score.as_product(type, DType::f32, math).error);
  }
  const double largest = *std::ranges::max_element(scores);
  Sum total;
  for (const double score : scores) total.add(std::exp(score - largest));

  std::vector<Estimate> probabilities;
  for (const double score : scores) {
    const double probability = std::exp(score - largest) / total.value();
    // An absolute error in an exponent is a relative one in the probability.
    const double exponent_error = 2 * score_error + (16 + 4 * (largest - score)) * kFloatRoundoff;
    const double relative = std::expm1(exponent_error) + total.rounded().error / total.value();
    probabilities.push_back(rounded_to(type, {probability, relative * probability + kNegligible}));
  }
  return probabilities;
}

class HeadGradients {
 public:
  HeadGradients(const Expectations& out, const SelfAttentionBackward& op, const Head& head)
      : head_(head),
        type_(out[op.qkv].dtype),
        math_(op.math),
        qkv_(out.read(op.qkv)),
        probabilities_(out.read(op.probabilities)),
        d_out_(out.read(op.d_out)),
        row_means_(static_cast<std::size_t>(head.size.tokens)) {}

  Estimate at(Part part, std::int64_t token, std::int64_t d) {
    WeightedSum sum;
    for (std::int64_t other = 0; other < head_.size.tokens; ++other) {
      if (part == Part::query) sum.add(d_score(token, other), qkv_[head_.in_qkv(Part::key, other, d)]);
      if (part == Part::key) sum.add(d_score(other, token), qkv_[head_.in_qkv(Part::query, other, d)]);
      if (part == Part::value) sum.add({probability(other, token)}, d_out_[head_.in_out(other, d)]);
    }
    return sum.as_product(type_, math_);
  }

 private:
  double probability(std::int64_t query, std::int64_t key) {
    return probabilities_[head_.in_probabilities(query, key)];
  }

  Estimate d_probability(std::int64_t query, std::int64_t key) {
    Sum sum;
    for (std::int64_t d = 0; d < head_.size.head_dim; ++d) {
      sum.add(d_out_[head_.in_out(query, d)] * qkv_[head_.in_qkv(Part::value, key, d)]);
    }
    return rounded_to(type_, sum.as_product(type_, type_, math_));
  }

  // Of a query's d_probability, weighted by its probabilities.
  Estimate row_mean(std::int64_t query) {
    std::optional<Estimate>& mean = row_means_.at(static_cast<std::size_t>(query));
    if (mean) return *mean;
    WeightedSum sum;
    for (std::int64_t key = 0; key < head_.size.tokens; ++key) {
      sum.add(d_probability(query, key), probability(query, key));
    }
    return mean.emplace(sum.as_product(DType::f32, Math::full));
  }

  // With the scores' scale in it.
  Estimate d_score(std::int64_t query, std::int64_t key) {
    const Estimate own = d_probability(query, key);
    const Estimate mean = row_mean(query);
    const double factor = probability(query, key) * head_.score_scale();
    Estimate d = in_fp32(factor * (own.value - mean.value), factor * (std::abs(own.value) + std::abs(mean.value)));
    d.error += factor * (own.error + mean.error);
    return rounded_to(type_, d);
  }

  Head head_;
  DType type_;
  Math math_;
  DeviceTensor qkv_, probabilities_, d_out_;
  std::vector<std::optional<Estimate>> row_means_;
};

}  // namespace

// Whole queries are sampled, since every output of one needs all its scores.
void expect(Expectations& out, const SelfAttention& op) {
  const SelfAttentionSize size = size_of(out.graph(), op);
  const DType type = out[op.qkv].dtype;
  DeviceTensor qkv = out.read(op.qkv);
  for (const std::int64_t i : out.sample(Shape{size.sequences, size.heads, size.tokens}, terms_of_query(size))) {
    const Head head{size, i / size.tokens};
    const std::int64_t query = i % size.tokens;
    std::vector<Estimate> probabilities = probabilities_of(qkv, head, query, type, op.math);
    for (std::int64_t d = 0; d < size.head_dim; ++d) {
      WeightedSum mixed;
      for (std::int64_t key = 0; key < size.tokens; ++key) {
        mixed.add(probabilities[static_cast<std::size_t>(key)], qkv[head.in_qkv(Part::value, key, d)]);
      }
      out.add(op.out, head.in_out(query, d), mixed.as_product(type, op.math));
    }
    if (!op.probabilities) continue;
    probabilities.resize(static_cast<std::size_t>(size.padded_tokens));
    for (std::int64_t key = 0; key < size.padded_tokens; ++key) {
      out.add(op.probabilities, head.in_probabilities(query, key), probabilities[static_cast<std::size_t>(key)]);
    }
  }
}

// Whole heads are sampled, since a key's gradient needs the means of all rows.
void expect(Expectations& out, const SelfAttentionBackward& op) {
  const SelfAttentionSize size = size_of(out.graph(), op);
  const std::int64_t terms = terms_of_query(size);
  const std::vector<std::int64_t> heads = out.sample(Shape{size.sequences, size.heads}, size.tokens * terms);
  for (const std::int64_t number : heads) {
    const Head head{size, number};
    HeadGradients gradients(out, op, head);
    for (const Part part : {Part::query, Part::key, Part::value}) {
      for (const std::int64_t i : out.sample(Shape{size.tokens, size.head_dim}, terms * std::ssize(heads))) {
        const std::int64_t token = i / size.head_dim;
        const std::int64_t d = i % size.head_dim;
        out.add(op.d_qkv, head.in_qkv(part, token, d), gradients.at(part, token, d));
      }
    }
  }
}

}  // namespace gpubench::reference
