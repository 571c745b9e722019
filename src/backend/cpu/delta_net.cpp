// The two ops of a Gated DeltaNet layer that carry a state from token to token.
#include <cmath>
#include <cstring>
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"
#include "backend/cpu/simd.hpp"

namespace gpubench::cpu {
namespace {

// Items count through sequences, then through tiles of channels.
struct CausalConvStep {
  static constexpr std::int64_t kChannels = 256;

  RealColumns x;
  Reals out;
  const float* weight;
  float* state;
  const std::int32_t* positions;
  std::int64_t sequences, tokens, channels, taps;

  void run_tile(std::int64_t sequence, Range tile) const {
    const std::int64_t count = tile.size();
    float weights[CausalConv::kMostTaps][kChannels], sums[kChannels];
    float recent[CausalConv::kMostTaps][kChannels];  // A ring.
    for (std::int64_t i = 0; i < taps; ++i) {
      const float* from = weight + tile.begin * taps + i;
      for (std::int64_t c = 0; c < count; ++c) weights[i][c] = from[c * taps];
    }
    const auto kept = [&](std::int64_t i) { return state + (sequence * (taps - 1) + i) * channels + tile.begin; };
    for (std::int64_t i = 0; i < taps - 1; ++i) {
      positions[sequence] == 0 ? std::fill_n(recent[i], count, 0.0F) : std::copy_n(kept(i), count, recent[i]);
    }
    for (std::int64_t t = 0; t < tokens; ++t) {
      x.load(sequence * tokens + t, tile, recent[(t + taps - 1) % taps]);
      vectorized([&] {
        std::fill_n(sums, count, 0.0F);
        for (std::int64_t i = 0; i < taps; ++i) {
          const float* row = recent[(t + i) % taps];
#pragma omp simd
          for (std::int64_t c = 0; c < count; ++c) sums[c] += weights[i][c] * row[c];
        }
#pragma omp simd
        for (std::int64_t c = 0; c < count; ++c) sums[c] *= sigmoid(sums[c]);
      });
      out.store(tile.shifted((sequence * tokens + t) * channels), sums);
    }
    for (std::int64_t i = 0; i < taps - 1; ++i) std::copy_n(recent[(tokens + i) % taps], count, kept(i));
  }

  void operator()(std::byte* /*scratch*/) const {
    const std::int64_t tiles = divide_up(channels, kChannels);
    split_over_threads(sequences * tiles, 1, [&](int, Range items) {
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const std::int64_t first = item % tiles * kChannels;
        run_tile(item / tiles, {first, std::min(first + kChannels, channels)});
      }
    });
  }
};

// One head's share of a token, with q and k normalized. `values` holds v, and then the output.
struct DeltaToken {
  float *q, *k, *values;
  float decay, beta, q_dot_k;
};

// The rows of a state do not depend on each other. One pass finds S k and S q, from which the output follows, and a
// second updates the rows.
template <class Isa, int kRows>
void apply_delta_rule(const DeltaToken token, std::int64_t dim, float* state, std::int64_t first_row) {
  using Lanes = typename Isa::Floats;
  const auto load = [](const float* from, Lanes& to) { std::memcpy(&to, from, sizeof to); };
  const std::int64_t whole = dim / Isa::kLanes * Isa::kLanes;
  float* rows = state + first_row * dim;
  Lanes with_k[4] = {}, with_q[4] = {}, k, q, s;
  for (std::int64_t i = 0; i < whole; i += Isa::kLanes) {
    load(token.k + i, k);
    load(token.q + i, q);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      load(rows + r * dim + i, s);
      with_k[r] += s * k;
      with_q[r] += s * q;
    }
  }
  simd::FourFloats s_k = simd::totals<Isa>(with_k), s_q = simd::totals<Isa>(with_q), v = {};
  for (std::int64_t i = whole; i < dim; ++i) {
    simd::FourFloats column = {};
    for (int r = 0; r < kRows; ++r) column[r] = rows[r * dim + i];
    s_k += column * token.k[i];
    s_q += column * token.q[i];
  }
  std::memcpy(&v, token.values + first_row, kRows * sizeof(float));
  const simd::FourFloats delta = token.beta * (v - token.decay * s_k), out = token.decay * s_q + token.q_dot_k * delta;
  std::memcpy(token.values + first_row, &out, kRows * sizeof(float));
  for (std::int64_t i = 0; i < whole; i += Isa::kLanes) {
    load(token.k + i, k);
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      load(rows + r * dim + i, s);
      s = token.decay * s + delta[r] * k;
      std::memcpy(rows + r * dim + i, &s, sizeof s);
    }
  }
  for (std::int64_t i = whole; i < dim; ++i) {
    for (int r = 0; r < kRows; ++r) rows[r * dim + i] = token.decay * rows[r * dim + i] + delta[r] * token.k[i];
  }
}

// Heads count through all sequences.
struct DeltaNetStep {
  // So many tokens and rows of the state stay in the first-level cache together.
  static constexpr std::int64_t kTokens = 12, kStateRows = 16;

  RealColumns qkv, a, b;
  Reals out;
  const float *rate, *dt_bias;
  float* states;
  const std::int32_t* positions;
  std::int64_t sequences, tokens, heads, key_heads, key_dim, value_dim;

  void normalize(float* values, float factor) const {
    const float squares = sum_over(key_dim, [values](std::int64_t i) { return values[i] * values[i]; });
    const float scale = factor / std::sqrt(squares + GatedDeltaNet::kEpsilon);
    const std::int64_t count = key_dim;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) values[i] *= scale;
  }

  DeltaToken load_token(std::int64_t row, std::int64_t head, float* memory) const {
    DeltaToken token{memory, memory + key_dim, memory + 2 * key_dim};
    qkv.load(row, row_range(head % key_heads, key_dim), token.q);
    qkv.load(row, row_range(key_heads + head % key_heads, key_dim), token.k);
    qkv.load(row, row_range(head, value_dim).shifted(2 * key_heads * key_dim), token.values);
    float step = 0;
    a.load(row, {head, head + 1}, &step);
    b.load(row, {head, head + 1}, &token.beta);
    step += dt_bias[head];
    const float softplus = std::max(step, 0.0F) + std::log1p(std::exp(-std::fabs(step)));
    token.decay = std::exp(rate[head] * softplus);
    if (token.decay < 1e-30F) token.decay = 0;  // Subnormal products are slow.
    token.beta = sigmoid(token.beta);
    vectorized([&] {
      normalize(token.q, 1 / std::sqrt(static_cast<float>(key_dim)));
      normalize(token.k, 1);
      token.q_dot_k = sum_over(key_dim, [q = token.q, k = token.k](std::int64_t i) { return q[i] * k[i]; });
    });
    return token;
  }

  template <class Isa>
  void advance(float* state, const DeltaToken* some, std::int64_t count) const {
    Isa::run([=, dim = key_dim, all_rows = value_dim] {
      for_each_tile({0, all_rows}, kStateRows, [&](Range rows) {
        for (std::int64_t t = 0; t < count; ++t) {
          std::int64_t row = rows.begin;
          for (; row + 4 <= rows.end; row += 4) apply_delta_rule<Isa, 4>(some[t], dim, state, row);
          for (; row < rows.end; ++row) apply_delta_rule<Isa, 1>(some[t], dim, state, row);
        }
      });
    });
  }

  void advance_with_best_isa(float* state, const DeltaToken* some, std::int64_t count) const {
#ifdef __x86_64__
    if (has_avx2()) return advance<simd::Avx2>(state, some, count);
#endif
    advance<simd::Portable>(state, some, count);
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(sequences * heads, 1, [&](int, Range items) {
      const std::int64_t token_floats = 2 * key_dim + value_dim;
      std::vector<float> memory(std::min(kTokens, tokens) * token_floats);
      DeltaToken some[kTokens];
      for (std::int64_t item = items.begin; item < items.end; ++item) {
        const std::int64_t sequence = item / heads, head = item % heads;
        float* state = states + item * value_dim * key_dim;
        if (positions[sequence] == 0) std::fill_n(state, value_dim * key_dim, 0.0F);
        for_each_tile(row_range(sequence, tokens), kTokens, [&](Range rows) {
          for (std::int64_t t = 0; t < rows.size(); ++t)
            some[t] = load_token(rows.begin + t, head, &memory[t * token_floats]);
          advance_with_best_isa(state, some, rows.size());
          for (std::int64_t t = 0; t < rows.size(); ++t) {
            out.store(row_range((rows.begin + t) * heads + head, value_dim), some[t].values);
          }
        });
      }
    });
  }
};

}  // namespace

Step lower(const Context& context, const CausalConv& op) {
  const std::int64_t sequences = context[op.positions].elements();
  return {CausalConvStep{.x = context.columns(op.x),
                         .out = context.reals(op.out),
                         .weight = context.data<float>(op.weight),
                         .state = context.data<float>(op.state),
                         .positions = context.data<std::int32_t>(op.positions),
                         .sequences = sequences,
                         .tokens = context[op.out].rows() / sequences,
                         .channels = context[op.weight].rows(),
                         .taps = context[op.weight].columns()}};
}

Step lower(const Context& context, const GatedDeltaNet& op) {
  const Shape& state = context[op.state].shape;
  return {DeltaNetStep{.qkv = context.columns({op.qkv}),
                       .a = context.columns(op.a),
                       .b = context.columns(op.b),
                       .out = context.reals(op.out),
                       .rate = context.data<float>(op.rate),
                       .dt_bias = context.data<float>(op.dt_bias),
                       .states = context.data<float>(op.state),
                       .positions = context.data<std::int32_t>(op.positions),
                       .sequences = state[0],
                       .tokens = context[op.out].rows() / state[0],
                       .heads = state[1],
                       .key_heads = (context[op.qkv].columns() - context[op.out].columns()) / (2 * state[3]),
                       .key_dim = state[3],
                       .value_dim = state[2]}};
}

}  // namespace gpubench::cpu
