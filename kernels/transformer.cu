#include <algorithm>
#include <climits>

#include "kernels/array.cuh"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"
#include "kernels/transformer.hpp"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;
constexpr int kPickThreads = 1024;

// Enough whole warps to give each thread `per_thread` items, within the limit.
unsigned threads_for(std::int64_t items, int per_thread, int limit) {
  const std::int64_t per_warp = kWarpSize * per_thread;
  return static_cast<unsigned>(std::min<std::int64_t>((items + per_warp - 1) / per_warp * kWarpSize, limit));
}

// Computes: y[r, c] = gain[c] * x[r, c] / sqrt(mean over c of x[r, c]^2 + epsilon).
// Bytes:    x and y. The second read of x and the gain come from cache.
// Threads:  a block takes a row at a time, eight columns to a thread.
__global__ void rms_norm_rows(Array x, Array gain, float epsilon, Array y, std::int64_t rows, std::int64_t columns) {
  const std::int64_t first = threadIdx.x * kOctet, stride = blockDim.x * kOctet;
  for (std::int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    float squares = 0;
    for (std::int64_t column = first; column < columns; column += stride) {
      const Octet values = load_octet(x, row * columns + column, columns - column);
#pragma unroll
      for (const float value : values.item) squares = fmaf(value, value, squares);
    }
    const float factor = rsqrtf(block_reduce(squares) / static_cast<float>(columns) + epsilon);
    for (std::int64_t column = first; column < columns; column += stride) {
      Octet values = load_octet(x, row * columns + column, columns - column);
      const Octet gains = load_octet(gain, column, columns - column);
#pragma unroll
      for (int i = 0; i < kOctet; ++i) values.item[i] *= factor * gains.item[i];
      store_octet(y, row * columns + column, columns - column, values);
    }
  }
}

// Computes: out = silu(gate) * up, eight values to a thread.
__global__ void swiglu_values(Array gate, Array up, Array out, std::int64_t count) {
  for (std::int64_t at = grid_thread() * kOctet; at < count; at += grid_threads() * kOctet) {
    const Octet gates = load_octet(gate, at, count - at);
    Octet values = load_octet(up, at, count - at);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) values.item[i] *= silu(gates.item[i]);
    store_octet(out, at, count - at, values);
  }
}

struct Pair {
  float first, second;
};

// Computes: the rotation of q and k, and the copy of k and v into the caches.
// Threads:  the grid's y loops over tokens, and each thread of its x has one pair of one head of q, or of k and v.
//           All loads are issued before the angle is worked out, as decode waits for little else here.
__global__ void rope_append_pairs(const RopeArgs args) {
  const int half = args.head_dim / 2;
  const int head = static_cast<int>(grid_thread()) / half, pair = static_cast<int>(grid_thread()) % half;
  if (head >= args.heads + args.kv_heads) return;
  const bool is_query = head < args.heads;
  const auto load = [&](Array from, std::int64_t at) { return Pair{load_real(from, at), load_real(from, at + half)}; };
  const auto store = [&](Array to, std::int64_t at, Pair values) {
    store_real(to, at, values.first);
    store_real(to, at + half, values.second);
  };
  const float frequency = args.frequencies[pair];
  for (int row = blockIdx.y; row < args.sequences * args.queries; row += gridDim.y) {
    const int sequence = row / args.queries, start = args.positions[sequence];
    const std::int64_t from_head =
        is_query ? std::int64_t{row} * args.heads + head : std::int64_t{row} * args.kv_heads + head - args.heads;
    const std::int64_t from = from_head * args.head_dim + pair;
    const Pair x = load({is_query ? args.q.data : args.k.data, args.q.type}, from);
    const Pair value = is_query ? Pair{} : load(args.v, from);

    const int position = start + row % args.queries;
    float sine = 0, cosine = 0;
    sincosf(static_cast<float>(position) * frequency, &sine, &cosine);
    const Pair turned{x.first * cosine - x.second * sine, x.second * cosine + x.first * sine};
    if (is_query) {
      store(args.q_out, from, turned);
      continue;
    }
    const std::int64_t cache = std::int64_t{sequence} * args.kv_heads + head - args.heads;
    const std::int64_t to = (cache * args.capacity + position) * args.head_dim + pair;
    store(args.k_cache, to, turned);
    store(args.v_cache, to, value);
  }
}

// Computes: the copy of k and v into the caches, with no rotation.
// Threads:  eight dimensions of one head each, in the order of k.
__global__ void append_heads(const RopeArgs args, unsigned per_head, std::int64_t count) {
  for (std::int64_t at = grid_thread(); at < count; at += grid_threads()) {
    const auto head = static_cast<unsigned>(at / per_head);
    const unsigned row = head / args.kv_heads, sequence = row / args.queries;
    const int dimension = static_cast<int>(at - std::int64_t{head} * per_head) * kOctet;
    const int position = args.positions[sequence] + static_cast<int>(row % args.queries);
    const int left = args.head_dim - dimension;
    const std::int64_t from = std::int64_t{head} * args.head_dim + dimension;
    const Octet key = load_octet(args.k, from, left), value = load_octet(args.v, from, left);
    const std::int64_t cache = std::int64_t{sequence} * args.kv_heads + head % args.kv_heads;
    const std::int64_t to = (cache * args.capacity + position) * args.head_dim + dimension;
    store_octet(args.k_cache, to, left, key);
    store_octet(args.v_cache, to, left, value);
  }
}

struct Min {
  __device__ int operator()(int a, int b) const { return a < b ? a : b; }
};

// Computes: the first largest logit of each sequence. Logits that are all NaN give token 0, which is in range.
// Threads:  a block takes a sequence at a time, with 16 loads in flight for each thread.
__global__ void __launch_bounds__(kPickThreads) pick_largest(const PickArgs args) {
  for (int sequence = blockIdx.x; sequence < args.sequences; sequence += gridDim.x) {
    const float* logits = args.logits + std::int64_t{sequence} * args.vocabulary;
    float best = -INFINITY;
    int best_token = 0;
#pragma unroll 16
    for (int token = threadIdx.x; token < args.vocabulary; token += kPickThreads) {
      const float logit = __ldg(logits + token);
      best_token = logit > best ? token : best_token;
      best = fmaxf(best, logit);
    }
    const float largest = block_reduce(best, Max{});
    const int token = block_reduce(best == largest ? best_token : INT_MAX, Min{});
    if (threadIdx.x != 0) continue;
    const int position = args.positions[sequence] += args.advance;
    args.tokens[std::int64_t{sequence} * args.length + position] = token;
  }
}

}  // namespace

void rms_norm(const Queue& queue, Array x, Array gain, float epsilon, Array y, std::int64_t rows,
              std::int64_t columns) {
  launch(rms_norm_rows, queue.blocks_for(rows, 1), threads_for(columns, kOctet, kThreads), 0, queue, x, gain, epsilon,
         y, rows, columns);
}

void swiglu(const Queue& queue, Array gate, Array up, Array out, std::int64_t count) {
  launch(swiglu_values, queue.blocks_for(count, kThreads * kOctet), kThreads, 0, queue, gate, up, out, count);
}

void rope_append(const Queue& queue, const RopeArgs& args) {
  if (!args.frequencies) {
    const unsigned per_head = (args.head_dim + kOctet - 1) / kOctet;
    const std::int64_t count = std::int64_t{args.sequences} * args.queries * args.kv_heads * per_head;
    return launch(append_heads, queue.blocks_for(count, kThreads), kThreads, 0, queue, args, per_head, count);
  }
  const int pairs = (args.heads + args.kv_heads) * args.head_dim / 2;
  const unsigned threads = threads_for(pairs, 1, kThreads), width = (pairs + threads - 1) / threads;
  const unsigned blocks = queue.blocks_for(std::int64_t{args.sequences} * args.queries * width, 1);
  launch(rope_append_pairs, dim3{width, std::max(blocks / width, 1U)}, threads, 0, queue, args);
}

void pick_token(const Queue& queue, const PickArgs& args) {
  launch(pick_largest, queue.blocks_for(args.sequences, 1, 2), threads_for(args.vocabulary, 1, kPickThreads), 0, queue,
         args);
}

}  // namespace gpubench::kernels
