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
  graph::SelfAttentionSize size;
  std::int64_t number;  // sequence * heads + head

  std::int64_t row(std::int64_t token) const { return number / size.heads * size.tokens + token; }
  std::int64_t in_qkv(Part part, std::int64_t token, std::int64_t d) const {
    const std::int64_t third = row(token) * kParts + static_cast<std::int64_t>(part);
    return (third * size.heads + number % size.heads) * size.head_dim + d;
  }
  std::int64_t in_out(std::int64_t token, std::int64_t d) const {
    return (row(token) * size.heads + number % size.heads) * size.head_dim + d;
  }
  std::int64_t in_log_sum_exp(std::int64_t query) const { return number * size.tokens + query; }
  double score_scale() const { return 1 / std::sqrt(static_cast<double>(size.head_dim)); }
};

// What one query costs. Beside its products, each key takes about as long as 32 more.
std::int64_t terms_of_query(const graph::SelfAttentionSize& size) { return size.tokens * (size.head_dim + 32); }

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

Estimate score_of(DeviceTensor& qkv, const Head& head, std::int64_t query, std::int64_t key, DType type, Math math) {
  Sum score;
  for (std::int64_t d = 0; d < head.size.head_dim; ++d) {
    score.add(head.score_scale() * qkv[head.in_qkv(Part::query, query, d)] * qkv[head.in_qkv(Part::key, key, d)]);
  }
  return score.as_product(type, DType::f32, math);
}

// Of exp(-distance) in fp32. An absolute error in an exponent is a relative one in the power.
double exponent_roundoff(double distance) { return (16 + 4 * std::abs(distance)) * kFloatRoundoff; }

struct Softmax {
  std::vector<Estimate> probabilities;
  Estimate log_sum_exp;
};

Softmax softmax_of(DeviceTensor& qkv, const Head& head, std::int64_t query, DType type, Math math) {
  std::vector<double> scores;
  double score_error = 0;
  for (std::int64_t key = 0; key < head.size.tokens; ++key) {
    const Estimate score = score_of(qkv, head, query, key, type, math);
    scores.push_back(score.value);
    score_error = std::max(score_error, score.error);
  }
  const double largest = *std::ranges::max_element(scores);
  Sum total;
  for (const double score : scores) total.add(std::exp(score - largest));
  const double total_error = total.rounded().error / total.value(), log_total = std::log(total.value());

  Softmax softmax{.log_sum_exp = in_fp32(largest + log_total, std::abs(largest) + log_total)};
  softmax.log_sum_exp.error += score_error + total_error;
  for (const double score : scores) {
    const double probability = std::exp(score - largest) / total.value();
    const double relative = std::expm1(2 * score_error + exponent_roundoff(largest - score)) + total_error;
    softmax.probabilities.push_back(rounded_to(type, {probability, relative * probability + kNegligible}));
    softmax.log_sum_exp.error += probability * exponent_roundoff(largest - score);
  }
  return softmax;
}

// `out` and `log_sum_exp` count as exact: the forward op answers for them.
class Gradients {
 public:
  Gradients(const Expectations& out, const SelfAttentionBackward& op)
      : type_(out[op.qkv].dtype),
        math_(op.math),
        qkv_(out.read(op.qkv)),
        out_(out.read(op.out)),
        log_sum_exp_(out.read(op.log_sum_exp)),
        d_out_(out.read(op.d_out)) {}

  // The gradient of a token's q, k or v.
  std::vector<Estimate> row(const Head& head, Part part, std::int64_t token) {
    std::vector<WeightedSum> sums(static_cast<std::size_t>(head.size.head_dim));
    for (std::int64_t other = 0; other < head.size.tokens; ++other) {
      const Estimate weight = part == Part::query ? d_score(head, token, other)
                              : part == Part::key ? d_score(head, other, token)
                                                  : rounded_to(type_, probability(head, other, token));
      for (std::int64_t d = 0; WeightedSum & sum : sums) {
        sum.add(weight, part == Part::value
                            ? d_out_[head.in_out(other, d)]
                            : qkv_[head.in_qkv(part == Part::query ? Part::key : Part::query, other, d)]);
        ++d;
      }
    }
    std::vector<Estimate> gradient;
    gradient.reserve(sums.size());
    for (const WeightedSum& sum : sums) gradient.push_back(sum.as_product(type_, math_));
    return gradient;
  }

 private:
  Estimate probability(const Head& head, std::int64_t query, std::int64_t key) {
    const Estimate score = score_of(qkv_, head, query, key, type_, math_);
    const double log_sum_exp = log_sum_exp_[head.in_log_sum_exp(query)], value = std::exp(score.value - log_sum_exp);
    const double exponent_error =
        score.error + exponent_roundoff(log_sum_exp - score.value) + 2 * kFloatRoundoff * std::abs(log_sum_exp);
    return {value, std::expm1(exponent_error) * value + kNegligible};
  }

  // With the scores' scale in it.
  Estimate d_score(const Head& head, std::int64_t query, std::int64_t key) {
    Sum d_probability, delta;
    for (std::int64_t d = 0; d < head.size.head_dim; ++d) {
      const double d_out = d_out_[head.in_out(query, d)];
      d_probability.add(d_out * qkv_[head.in_qkv(Part::value, key, d)]);
      delta.add(d_out * out_[head.in_out(query, d)]);
    }
    const Estimate own = rounded_to(type_, d_probability.as_product(type_, type_, math_)), mean = delta.rounded();
    const Estimate weight = probability(head, query, key);
    const double factor = weight.value * head.score_scale(), difference = own.value - mean.value;
    Estimate d = in_fp32(factor * difference, factor * (std::abs(own.value) + std::abs(mean.value)));
    d.error += factor * (own.error + mean.error) + weight.error * head.score_scale() * std::abs(difference);
    return rounded_to(type_, d);
  }

  DType type_;
  Math math_;
  DeviceTensor qkv_, out_, log_sum_exp_, d_out_;
};

}  // namespace

// Whole queries are sampled, since every output of one needs all its scores.
void expect(Expectations& out, const SelfAttention& op) {
  const graph::SelfAttentionSize size = graph::size_of(out.graph(), op);
  const DType type = out[op.qkv].dtype;
  DeviceTensor qkv = out.read(op.qkv);
  for (const std::int64_t i : out.sample(Shape{size.sequences, size.heads, size.tokens}, terms_of_query(size))) {
    const Head head{size, i / size.tokens};
    const std::int64_t query = i % size.tokens;
    const Softmax softmax = softmax_of(qkv, head, query, type, op.math);
    for (std::int64_t d = 0; d < size.head_dim; ++d) {
      WeightedSum mixed;
      for (std::int64_t key = 0; key < size.tokens; ++key) {
        mixed.add(softmax.probabilities[static_cast<std::size_t>(key)], qkv[head.in_qkv(Part::value, key, d)]);
      }
      out.add(op.out, head.in_out(query, d), mixed.as_product(type, op.math));
    }
    if (op.log_sum_exp) out.add(op.log_sum_exp, head.in_log_sum_exp(query), softmax.log_sum_exp);
  }
}

// Whole tokens are sampled, for the same reason. One takes about four times a query's work.
void expect(Expectations& out, const SelfAttentionBackward& op) {
  const graph::SelfAttentionSize size = graph::size_of(out.graph(), op);
  Gradients gradients(out, op);
  for (const std::int64_t i : out.sample(Shape{size.sequences, size.heads, size.tokens}, 4 * terms_of_query(size))) {
    const Head head{size, i / size.tokens};
    const std::int64_t token = i % size.tokens;
    for (const Part part : {Part::query, Part::key, Part::value}) {
      std::int64_t d = 0;
      for (const Estimate& estimate : gradients.row(head, part, token))
        out.add(op.d_qkv, head.in_qkv(part, token, d++), estimate);
    }
  }
}

}  // namespace gpubench::reference
