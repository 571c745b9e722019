#include "kernels/array.cuh"
#include "kernels/delta_net.hpp"
#include "kernels/images.hpp"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 128;

// ---- The short convolution ----

constexpr int kRunTokens = 16;
static_assert(kRunTokens >= kMostConvTaps - 1, "only a sequence's first run may read the state");

// Bytes:    x and out, and the state both ways.
// Threads:  a thread has one channel of a run of tokens, and slides a window along it. Those of a sequence's first run
//           are the only ones to read its state, so they also write it.
__global__ void __launch_bounds__(kThreads, 6) causal_conv_kernel(const CausalConvArgs args, int runs) {
  const int channel = static_cast<int>(grid_thread()), history = args.taps - 1;
  if (channel >= args.channels) return;
  float weights[kMostConvTaps];  // By how many tokens they look back, as is the window.
#pragma unroll
  for (int i = 0; i < kMostConvTaps; ++i)
    weights[i] = i < args.taps ? args.weight[channel * args.taps + history - i] : 0;

  for (int run = blockIdx.y; run < args.sequences * runs; run += gridDim.y) {
    const int sequence = run / runs, first = run % runs * kRunTokens;
    const std::int64_t first_row = std::int64_t{sequence} * args.tokens;
    float* state = args.state + std::int64_t{sequence} * history * args.channels + channel;
    const bool fresh = args.positions[sequence] == 0;
    const auto input = [&](int token) {
      if (token >= 0) return load_real(args.x.array, args.x.at(first_row + token, channel));
      return fresh ? 0 : state[(history + token) * args.channels];
    };
    float window[kMostConvTaps];
#pragma unroll
    for (int i = 0; i < kMostConvTaps; ++i) window[i] = i < history ? input(first - 1 - i) : 0;
#pragma unroll 4
    for (int token = first; token < min(first + kRunTokens, args.tokens); ++token) {
      float sum = 0;
#pragma unroll
      for (int i = kMostConvTaps - 1; i >= 0; --i) {
        window[i] = i == 0 ? input(token) : window[i - 1];
        sum = fmaf(weights[i], window[i], sum);
      }
      store_real(args.out, (first_row + token) * args.channels + channel, silu(sum));
    }
    if (first != 0) continue;
    for (int i = 0; i < history; ++i) state[i * args.channels] = input(args.tokens - history + i);
  }
}

// ---- The gated delta rule ----

constexpr int kTeamLanes = 8, kTeams = kThreads / kTeamLanes;
using Quad = Pack<float>;

// What the rows of a head share at one token. Quad i of a lane is dimensions 4 * (i * kTeamLanes + lane) on.
template <int Quads>
struct Token {
  Quad q[Quads][kTeamLanes], k[Quads][kTeamLanes];
  float v[kTeams];
  float decay, beta;
};

__device__ int dimension_of(int quad) { return 4 * (quad * kTeamLanes + static_cast<int>(threadIdx.x % kTeamLanes)); }

// A team stores one head of q or k, at the length `scale`.
template <int Quads>
__device__ void stage_normalized(const DeltaNetArgs& args, std::int64_t first, float scale,
                                 Quad (&to)[Quads][kTeamLanes]) {
  Quad values[Quads];
  float squares = 0;
#pragma unroll
  for (int i = 0; i < 4 * Quads; ++i) {
    const int dimension = dimension_of(i / 4) + i % 4;
    const float value = dimension < args.key_dim ? load_real(args.qkv.array, first + dimension) : 0;
    values[i / 4].item[i % 4] = value;
    squares = fmaf(value, value, squares);
  }
  const float factor = scale * rsqrtf(warp_reduce(squares, Sum{}, kTeamLanes) + args.epsilon);
#pragma unroll
  for (int i = 0; i < 4 * Quads; ++i) values[i / 4].item[i % 4] *= factor;
#pragma unroll
  for (int i = 0; i < Quads; ++i) to[i][threadIdx.x % kTeamLanes] = values[i];
}

template <int Quads>
__device__ void stage_token(const DeltaNetArgs& args, std::int64_t row, int head, int first_value, Token<Quads>& to) {
  const int lane = threadIdx.x % kTeamLanes, key_width = args.key_heads * args.key_dim;
  const std::int64_t q = args.qkv.at(row, head % args.key_heads * args.key_dim);
  stage_normalized(args, q, rsqrtf(static_cast<float>(args.key_dim)), to.q);
  stage_normalized(args, q + key_width, 1, to.k);
  const std::int64_t v = args.qkv.at(row, 2 * key_width + head * args.value_dim);
#pragma unroll
  for (int i = lane; i < kTeams; i += kTeamLanes) {
    to.v[i] = load_real(args.qkv.array, v + min(first_value + i, args.value_dim - 1));
  }
  if (lane != 0) return;
  const float time = load_real(args.a.array, args.a.at(row, head)) + args.dt_bias[head];
  to.decay = expf(args.rate[head] * (time > 20 ? time : log1pf(expf(time))));
  to.beta = sigmoid(load_real(args.b.array, args.b.at(row, head)));
}

// Of a row of the state, over its team.
template <int Quads>
__device__ float dot(const Quad (&state)[Quads], const Quad (&with)[Quads][kTeamLanes]) {
  float sums[4] = {};
#pragma unroll
  for (int i = 0; i < Quads; ++i) {
    const Quad other = with[i][threadIdx.x % kTeamLanes];
#pragma unroll
    for (int j = 0; j < 4; ++j) sums[j] = fmaf(state[i].item[j], other.item[j], sums[j]);
  }
  return warp_reduce((sums[0] + sums[1]) + (sums[2] + sums[3]), Sum{}, kTeamLanes);
}

// Computes: the recurrence, a token at a time.
// Bytes:    the state once each way, however many tokens there are; v and out; q and k, which a head's blocks share.
// Threads:  the rows of a head's state do not depend on each other. A team of lanes keeps one in registers, and a block
//           has 16. For each 16 tokens, every team first prepares one of them in shared memory.
template <int Quads>
__global__ void __launch_bounds__(kThreads, 2) gated_delta_net_kernel(const DeltaNetArgs args) {
  __shared__ Token<Quads> tokens[kTeams];
  const int team = threadIdx.x / kTeamLanes, lane = threadIdx.x % kTeamLanes;
  const int sequence = blockIdx.x / args.heads, head = blockIdx.x % args.heads;
  const int first_value = blockIdx.y * kTeams, value = first_value + team;
  const std::int64_t first_row = std::int64_t{sequence} * args.tokens;
  const auto stored = [&](int quad) {
    const std::int64_t row = std::int64_t{blockIdx.x} * args.value_dim + value;
    const bool exists = value < args.value_dim && dimension_of(quad) < args.key_dim;
    return exists ? reinterpret_cast<Quad*>(args.state + row * args.key_dim + dimension_of(quad)) : nullptr;
  };
  Quad state[Quads];
#pragma unroll
  for (int i = 0; i < Quads; ++i) state[i] = stored(i) && args.positions[sequence] != 0 ? *stored(i) : Quad{};

  for (int first = 0; first < args.tokens; first += kTeams) {
    const int count = min(kTeams, args.tokens - first);
    __syncthreads();
    const bool warp_has_token = static_cast<int>(threadIdx.x) / kWarpSize * (kWarpSize / kTeamLanes) < count;
    if (warp_has_token) stage_token(args, first_row + first + min(team, count - 1), head, first_value, tokens[team]);
    __syncthreads();
#pragma unroll 2
    for (int t = 0; t < count; ++t) {
      const Token<Quads>& token = tokens[t];
      const float delta = token.beta * fmaf(-token.decay, dot(state, token.k), token.v[team]);
#pragma unroll
      for (int i = 0; i < Quads; ++i) {
        const Quad k = token.k[i][lane];
#pragma unroll
        for (int j = 0; j < 4; ++j) state[i].item[j] = fmaf(delta, k.item[j], token.decay * state[i].item[j]);
      }
      const float out = dot(state, token.q);
      if (lane != 0 || value >= args.value_dim) continue;
      store_real(args.out, ((first_row + first + t) * args.heads + head) * args.value_dim + value, out);
    }
  }
#pragma unroll
  for (int i = 0; i < Quads; ++i) {
    if (stored(i)) *stored(i) = state[i];
  }
}

}  // namespace

void causal_conv(const Queue& queue, const CausalConvArgs& args) {
  const auto runs = static_cast<int>(pieces_of(args.tokens, kRunTokens));
  launch(causal_conv_kernel,
         grid_over_rows(queue, pieces_of(args.channels, kThreads), std::int64_t{args.sequences} * runs, 32), kThreads,
         0, queue, args, runs);
}

void gated_delta_net(const Queue& queue, const DeltaNetArgs& args) {
  constexpr int kMostQuads = kMostKeyDim / 4 / kTeamLanes;
  launch(2 * args.key_dim <= kMostKeyDim ? gated_delta_net_kernel<kMostQuads / 2> : gated_delta_net_kernel<kMostQuads>,
         dim3(args.sequences * args.heads, pieces_of(args.value_dim, kTeams)), kThreads, 0, queue, args);
}

}  // namespace gpubench::kernels
