// Attention within sequences. A thread packs a head's keys and values once, and passes tiles of queries by them, so
// that scores never leave its cache.
#include <cmath>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/panels.hpp"
#include "backend/cpu/row_math.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kQueryTile = 8 * Panels::kRows;

// One head's columns of `out`, or of a third of `qkv`. Heads are numbered through all sequences.
class HeadColumns {
 public:
  HeadColumns(const SelfAttentionSize& size, Reals tensor, int part = 0, int parts = 1)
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

  SelfAttentionSize size_;
  Reals tensor_;
  int part_, parts_;
  std::vector<float> floats_;
};

struct Thirds {
  HeadColumns q, k, v;
  Thirds(const SelfAttentionSize& size, Reals qkv) : q(size, qkv, 0, 3), k(size, qkv, 1, 3), v(size, qkv, 2, 3) {}
};

float score_scale(const SelfAttentionSize& size) { return 1 / std::sqrt(static_cast<float>(size.head_dim)); }

Range probabilities_of(const SelfAttentionSize& size, std::int64_t head, Range queries) {
  return {(head * size.tokens + queries.begin) * size.padded_tokens,
          (head * size.tokens + queries.end) * size.padded_tokens};
}

struct ForwardStep {
  SelfAttentionSize size;
  Reals qkv, out, probabilities;

  std::int64_t tiles() const { return divide_up(size.tokens, kQueryTile); }

  // Items count through heads, then their tiles.
  void run(Range items) const {
    const std::int64_t stride = Panels::padded(size.tokens);
    Thirds in(size, qkv);
    const HeadColumns mixed_out(size, out);
    Panels keys, values;
    std::vector<float> scores(kQueryTile * stride), mixed(kQueryTile * Panels::padded(size.head_dim));
    for (std::int64_t item = items.begin; item < items.end; ++item) {
      const std::int64_t head = item / tiles(), first = item % tiles() * kQueryTile;
      if (item == items.begin || first == 0) {
        keys.pack(in.k.load(head, {0, size.tokens}).transposed());
        values.pack(in.v.load(head, {0, size.tokens}));
      }
      const Range queries{first, std::min(first + kQueryTile, size.tokens)};
      keys.multiply(in.q.load(head, queries), scores.data());  // The padding gets zeros.
      for (std::int64_t q = queries.begin; q < queries.end; ++q) {
        float* row = &scores[(q - first) * stride];
        softmax(row, size.tokens, score_scale(size), kNegligibleExponent);
        if (probabilities) probabilities.store(probabilities_of(size, head, {q, q + 1}), row);
      }
      values.multiply({scores.data(), queries.size(), size.tokens, stride}, mixed.data());
      mixed_out.store(head, queries, mixed);
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(size.sequences * size.heads * tiles(), 1, [this](int, Range items) { run(items); });
  }
};

// In place: from the gradient of a row's probabilities to that of its unscaled scores.
void softmax_backward(const float* probabilities, std::int64_t count, float scale, float* gradient) {
  vectorized([=] {
    const float mean = sum_over(count, [=](std::int64_t i) { return probabilities[i] * gradient[i]; });
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) gradient[i] = scale * probabilities[i] * (gradient[i] - mean);
  });
}

// For one thread.
class HeadGradients {
 public:
  HeadGradients(const SelfAttentionSize& size, Reals qkv, Reals probabilities, Reals d_out, Reals d_qkv)
      : size_(size),
        in_(size, qkv),
        gradients_(size, d_qkv),
        d_out_(size, d_out),
        probabilities_(probabilities),
        d_scores_(kQueryTile * Panels::padded(size.tokens)),
        d_queries_(kQueryTile * Panels::padded(size.head_dim)) {}

  void run(std::int64_t head) {
    const Range all{0, size_.tokens};
    keys_.pack(in_.k.load(head, all));
    values_.pack(in_.v.load(head, all).transposed());
    d_keys_.assign(size_.tokens * Panels::padded(size_.head_dim), 0);
    d_values_.assign(d_keys_.size(), 0);
    for_each_tile(all, kQueryTile, [&](Range queries) { add_tile(head, queries); });
    gradients_.k.store(head, all, d_keys_);
    gradients_.v.store(head, all, d_values_);
  }

 private:
  void add_tile(std::int64_t head, Range queries) {
    const Floats weights{probabilities_.read(probabilities_of(size_, head, queries)), queries.size(), size_.tokens,
                         size_.padded_tokens};
    const Floats d_scores{d_scores_.data(), queries.size(), size_.tokens, Panels::padded(size_.tokens)};
    const Floats d_mixed = d_out_.load(head, queries);
    values_.multiply(d_mixed, d_scores_.data());
    for (std::int64_t r = 0; r < queries.size(); ++r) {
      softmax_backward(weights.data + r * weights.row_stride, size_.tokens, score_scale(size_),
                       &d_scores_[r * d_scores.row_stride]);
    }
    keys_.multiply(d_scores, d_queries_.data());
    gradients_.q.store(head, queries, d_queries_);
    tile_.pack(in_.q.load(head, queries));
    tile_.multiply_add(d_scores.transposed(), d_keys_.data());
    tile_.pack(d_mixed);
    tile_.multiply_add(weights.transposed(), d_values_.data());
  }

  SelfAttentionSize size_;
  Thirds in_, gradients_;
  HeadColumns d_out_;
  Reader probabilities_;
  Panels keys_, values_, tile_;
  std::vector<float> d_scores_, d_queries_, d_keys_, d_values_;
};

}  // namespace

Step lower(const Context& context, const SelfAttention& op) {
  return {ForwardStep{.size = size_of(context.graph, op),
                      .qkv = context.reals(op.qkv),
                      .out = context.reals(op.out),
                      .probabilities = context.reals(op.probabilities)}};
}

Step lower(const Context& context, const SelfAttentionBackward& op) {
  return {[size = size_of(context.graph, op), qkv = context.reals(op.qkv),
           probabilities = context.reals(op.probabilities), d_out = context.reals(op.d_out),
           d_qkv = context.reals(op.d_qkv)](std::byte*) {
    split_over_threads(size.sequences * size.heads, 1, [&](int, Range heads) {
      HeadGradients gradients(size, qkv, probabilities, d_out, d_qkv);
      for (std::int64_t head = heads.begin; head < heads.end; ++head) gradients.run(head);
    });
  }};
}

}  // namespace gpubench::cpu
