// Attention within sequences. A thread packs a head's keys and values once, and passes tiles of queries by them, so
// that scores never leave its cache.
#include <cmath>
#include <span>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/panels.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kSelfQueryTile = 8 * Panels::kRows;

// One head's columns of `out`, or of a third of `qkv`. Heads are numbered through all sequences.
class HeadColumns {
 public:
  HeadColumns(const graph::SelfAttentionSize& size, Reals tensor, int part = 0, int parts = 1)
      : size_(size), tensor_(tensor), part_(part), parts_(parts) {}

  // Valid until the next call.
  Floats load(std::int64_t head, Range tokens) {
    floats_.resize(tokens.size() * size_.head_dim);
    for (std::int64_t t = 0; t < tokens.size(); ++t) {
      tensor_.load(place(head, tokens.begin + t), &floats_[t * size_.head_dim]);
    }
    return {floats_.data(), tokens.size(), size_.head_dim};
  }

  // From the result of a product.
  void store(std::int64_t head, Range tokens, const std::vector<float>& rows) const {
    for (std::int64_t t = 0; t < tokens.size(); ++t) {
      tensor_.store(place(head, tokens.begin + t), &rows[t * Panels::padded(size_.head_dim)]);
    }
  }

 private:
  Range place(std::int64_t head, std::int64_t token) const {
    const std::int64_t row = head / size_.heads * size_.tokens + token;
    return row_range((row * parts_ + part_) * size_.heads + head % size_.heads, size_.head_dim);
  }

  graph::SelfAttentionSize size_;
  Reals tensor_;
  int part_, parts_;
  std::vector<float> floats_;
};

struct Thirds {
  HeadColumns q, k, v;
  Thirds(const graph::SelfAttentionSize& size, Reals qkv)
      : q(size, qkv, 0, 3), k(size, qkv, 1, 3), v(size, qkv, 2, 3) {}
};

float score_scale(const graph::SelfAttentionSize& size) { return 1 / std::sqrt(static_cast<float>(size.head_dim)); }

Range in_log_sum_exp(const graph::SelfAttentionSize& size, std::int64_t head, Range queries) {
  return {head * size.tokens + queries.begin, head * size.tokens + queries.end};
}

struct ForwardStep {
  graph::SelfAttentionSize size;
  Reals qkv, out, log_sum_exp;

  std::int64_t tiles() const { return divide_up(size.tokens, kSelfQueryTile); }

  // Items count through heads, then their tiles.
  void run(Range items) const {
    const std::int64_t stride = Panels::padded(size.tokens), width = Panels::padded(size.head_dim);
    const float scale = score_scale(size);
    Thirds in(size, qkv);
    const HeadColumns mixed_out(size, out);
    Panels keys, values;
    std::vector<float> scores(kSelfQueryTile * stride), mixed(kSelfQueryTile * width);
    std::vector<Exponentials> weights(kSelfQueryTile);
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t head = item / tiles(), first = item % tiles() * kSelfQueryTile;
      if (item == items.begin || first == 0) {
        keys.pack(in.k.load(head, {0, size.tokens}).transposed());
        values.pack(in.v.load(head, {0, size.tokens}));
      }
      const Range queries{first, std::min(first + kSelfQueryTile, size.tokens)};
      keys.multiply(in.q.load(head, queries), scores.data());
      for (std::int64_t r = 0; r < queries.size(); ++r)
        weights[r] = exponentiate(&scores[r * stride], size.tokens, scale, kNegligibleExponent);
      values.multiply({scores.data(), queries.size(), size.tokens, stride}, mixed.data());
      for (std::int64_t r = 0; r < queries.size(); ++r) {
        const float share = 1 / weights[r].total;
        for (float& value : std::span(&mixed[r * width], width)) value *= share;
        if (!log_sum_exp) continue;
        const float log = weights[r].largest * scale + std::log(weights[r].total);
        log_sum_exp.store(in_log_sum_exp(size, head, {first + r, first + r + 1}), &log);
      }
      mixed_out.store(head, queries, mixed);
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(size.sequences * size.heads * tiles(), 1, [this](int, Range items) { run(items); });
  }
};

// In place: a row's products become its probabilities, and their gradient becomes that of the products.
// `delta` is d_out . out, which is the mean of that gradient under the probabilities.
void softmax_backward(float* row, float* gradient, std::int64_t count, float scale, float log_sum_exp, float delta) {
  vectorized([=] {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      row[i] = exp_of_negative(row[i] * scale - log_sum_exp, kNegligibleExponent);
      gradient[i] = scale * row[i] * (gradient[i] - delta);
    }
  });
}

float dot(const float* a, const float* b, std::int64_t count) {
  float sum = 0;
  vectorized([&] { sum = sum_over(count, [=](std::int64_t i) { return a[i] * b[i]; }); });
  return sum;
}

struct BackwardTensors {
  Reals qkv, out, log_sum_exp, d_out, d_qkv;
};

// For one thread.
class HeadGradients {
 public:
  HeadGradients(const graph::SelfAttentionSize& size, const BackwardTensors& tensors)
      : size_(size),
        in_(size, tensors.qkv),
        gradients_(size, tensors.d_qkv),
        out_(size, tensors.out),
        d_out_(size, tensors.d_out),
        log_sum_exp_(tensors.log_sum_exp),
        weights_(kSelfQueryTile * Panels::padded(size.tokens)),
        d_scores_(weights_.size()),
        d_queries_(kSelfQueryTile * Panels::padded(size.head_dim)) {}

  void run(std::int64_t head) {
    const Range all{0, size_.tokens};
    const Floats keys = in_.k.load(head, all);
    keys_.pack(keys);
    transposed_keys_.pack(keys.transposed());
    values_.pack(in_.v.load(head, all).transposed());
    d_keys_.assign(size_.tokens * Panels::padded(size_.head_dim), 0);
    d_values_.assign(d_keys_.size(), 0);
    for_each_tile(all, kSelfQueryTile, [&](Range queries) { add_tile(head, queries); });
    gradients_.k.store(head, all, d_keys_);
    gradients_.v.store(head, all, d_values_);
  }

 private:
  void add_tile(std::int64_t head, Range queries) {
    const std::int64_t stride = Panels::padded(size_.tokens), dim = size_.head_dim;
    const Floats weights{weights_.data(), queries.size(), size_.tokens, stride};
    const Floats d_scores{d_scores_.data(), queries.size(), size_.tokens, stride};
    const Floats q = in_.q.load(head, queries), mixed = out_.load(head, queries), d_mixed = d_out_.load(head, queries);
    const float* log_sum_exp = log_sum_exp_.read(in_log_sum_exp(size_, head, queries));
    transposed_keys_.multiply(q, weights_.data());
    values_.multiply(d_mixed, d_scores_.data());
    for (std::int64_t r = 0; r < queries.size(); ++r) {
      softmax_backward(&weights_[r * stride], &d_scores_[r * stride], size_.tokens, score_scale(size_), log_sum_exp[r],
                       dot(mixed.data + r * dim, d_mixed.data + r * dim, dim));
    }
    keys_.multiply(d_scores, d_queries_.data());
    gradients_.q.store(head, queries, d_queries_);
    tile_.pack(q);
    tile_.multiply_add(d_scores.transposed(), d_keys_.data());
    tile_.pack(d_mixed);
    tile_.multiply_add(weights.transposed(), d_values_.data());
  }

  graph::SelfAttentionSize size_;
  Thirds in_, gradients_;
  HeadColumns out_, d_out_;
  Reader log_sum_exp_;
  Panels keys_, transposed_keys_, values_, tile_;
  std::vector<float> weights_, d_scores_, d_queries_, d_keys_, d_values_;
};

}  // namespace

Step lower(const Context& context, const SelfAttention& op) {
  return {ForwardStep{.size = graph::size_of(context.graph, op),
                      .qkv = context.reals(op.qkv),
                      .out = context.reals(op.out),
                      .log_sum_exp = context.reals(op.log_sum_exp)}};
}

Step lower(const Context& context, const SelfAttentionBackward& op) {
  const BackwardTensors tensors{context.reals(op.qkv), context.reals(op.out), context.reals(op.log_sum_exp),
                                context.reals(op.d_out), context.reals(op.d_qkv)};
  return {[size = graph::size_of(context.graph, op), tensors](std::byte*) {
    split_over_threads(size.sequences * size.heads, 1, [&](int, Range heads) {
      HeadGradients gradients(size, tensors);
      for (std::int64_t head = heads.begin; head < heads.end; ++head) gradients.run(head);
    });
  }};
}

}  // namespace gpubench::cpu
