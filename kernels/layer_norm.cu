#include <algorithm>

#include "kernels/launch.cuh"
#include "kernels/layer_norm.hpp"
#include "kernels/raw_pack.cuh"
#include "kernels/warp_row.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kWarps = 4, kThreads = kWarps * kWarpSize;
constexpr int kBlocksPerSm = 64;  // Several waves, so that the last one, which may not fill the card, is short.
constexpr int kBackwardWarpsPerSm = 16;
// Rows up to these widths stay in registers: Whisper large's, and ViT-B's.
constexpr int kHeldForward = 1280, kHeldBackward = 768;

// Widths that the packs do not divide are rare, and not worth as much code.
GPUBENCH_HOST_DEVICE constexpr int packs_held(int columns, int pack) {
  return pack == 1 ? 2 : columns / (kWarpSize * pack);
}

template <int N>
__device__ Pack<float, N> vector_at(const float* vector, int column) {
  return *reinterpret_cast<const Pack<float, N>*>(vector + column);
}

// Bytes:   x and y. The gain and the bias come from cache.
// Threads: a warp takes a row at a time.
template <class T, int N>
__global__ void __launch_bounds__(kThreads) layer_norm_rows(const LayerNormArgs args) {
  const float share = 1 / static_cast<float>(args.columns);
  for (std::int64_t row = grid_thread() / kWarpSize; row < args.rows; row += grid_threads() / kWarpSize) {
    const T* x = static_cast<const T*>(args.x) + row * args.columns;
    T* y = static_cast<T*>(args.y) + row * args.columns;
    const auto packs = warp_row<N, packs_held(kHeldForward, N)>(args.columns, [x](int column) {
      RawPack<T, N> raw;
      raw.load(x + column);
      return raw;
    });
    const auto mean_of = [&](const auto& term) {
      float sum = 0;
      packs.visit([&](int, const RawPack<T, N>& raw) {
        const Floats<N> values = raw.widen();
#pragma unroll
        for (int i = 0; i < N; ++i) sum += term(values[i]);
      });
      return warp_reduce(sum) * share;
    };
    const float mean = mean_of([](float value) { return value; });
    const float inverse = rsqrtf(mean_of([&](float value) { return (value - mean) * (value - mean); }) + args.epsilon);
    packs.visit([&](int column, const RawPack<T, N>& raw) {
      const Pack<float, N> gain = vector_at<N>(args.gain, column), bias = vector_at<N>(args.bias, column);
      Floats<N> values = raw.widen();
#pragma unroll
      for (int i = 0; i < N; ++i) values[i] = (values[i] - mean) * inverse * gain.item[i] + bias.item[i];
      store_rounded(y + column, values);
    });
    if (args.saved != nullptr && threadIdx.x % kWarpSize == 0) {
      reinterpret_cast<float2*>(args.saved)[row] = {mean, inverse};
    }
  }
}

// Where the sums of a pack's value i are in a warp's table, such that neighbouring lanes use neighbouring banks.
template <int N>
__device__ int table_slot(int pack, int i, int columns) {
  return i * (columns / N) + pack;
}

template <class T, int N>
struct GradientPacks {
  RawPack<T, N> x, dy, add;
};

// Writes a row of dx, and adds the row's terms of d_gain and d_bias to the warp's table.
template <class T, int N>
__device__ void row_gradient(const LayerNormBackwardArgs& args, std::int64_t row, float2* table) {
  const std::int64_t start = row * args.columns;
  const float2 saved = reinterpret_cast<const float2*>(args.saved)[row];
  const auto normalized = [&](float x) { return (x - saved.x) * saved.y; };
  const auto packs = warp_row<N, packs_held(kHeldBackward, N)>(args.columns, [&](int column) {
    GradientPacks<T, N> raw;
    raw.x.load(static_cast<const T*>(args.x) + start + column);
    raw.dy.load(static_cast<const T*>(args.dy) + start + column);
    if (args.add != nullptr) raw.add.load(static_cast<const T*>(args.add) + start + column);
    return raw;
  });

  float level = 0, slope = 0;
  packs.visit([&](int column, const GradientPacks<T, N>& raw) {
    const Pack<float, N> gain = vector_at<N>(args.gain, column);
    const Floats<N> x = raw.x.widen(), dy = raw.dy.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float product = dy[i] * normalized(x[i]);
      level += gain.item[i] * dy[i];
      slope += gain.item[i] * product;
      float2& sums = table[table_slot<N>(column / N, i, args.columns)];
      sums = {sums.x + product, sums.y + dy[i]};
    }
  });
  const float share = 1 / static_cast<float>(args.columns);
  level = warp_reduce(level) * share;
  slope = warp_reduce(slope) * share;

  packs.visit([&](int column, const GradientPacks<T, N>& raw) {
    const Pack<float, N> gain = vector_at<N>(args.gain, column);
    const Floats<N> x = raw.x.widen(), dy = raw.dy.widen();
    Floats<N> dx = raw.add.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) dx[i] += saved.y * (gain.item[i] * dy[i] - level - slope * normalized(x[i]));
    store_rounded(static_cast<T*>(args.dx) + start + column, dx);
  });
}

// Computes: dx, and in the workspace [columns, blocks] each block's part of d_gain and d_bias.
// Bytes:    x, dy, add and dx, once each.
// Threads:  a warp takes a row at a time, and has a table of sums to itself in shared memory.
template <class T, int N>
__global__ void __launch_bounds__(kThreads) layer_norm_gradient(const LayerNormBackwardArgs args) {
  const int thread = static_cast<int>(threadIdx.x), threads = static_cast<int>(blockDim.x), warps = threads / kWarpSize;
  auto* tables = dynamic_shared<float2>();
  for (int i = thread; i < warps * args.columns; i += threads) tables[i] = {0, 0};
  __syncthreads();
  for (std::int64_t row = grid_thread() / kWarpSize; row < args.rows; row += grid_threads() / kWarpSize) {
    row_gradient<T, N>(args, row, tables + thread / kWarpSize * args.columns);
  }
  __syncthreads();
  for (int column = thread; column < args.columns; column += threads) {
    float2 sums = {0, 0};
    for (int warp = 0; warp < warps; ++warp) {
      const float2 part = tables[warp * args.columns + table_slot<N>(column / N, column % N, args.columns)];
      sums = {sums.x + part.x, sums.y + part.y};
    }
    reinterpret_cast<float2*>(args.workspace)[std::int64_t{column} * gridDim.x + blockIdx.x] = sums;
  }
}

// Computes: d_gain and d_bias from their parts, a column to a warp.
__global__ void layer_norm_backward_reduce(const LayerNormBackwardArgs args, int parts) {
  const std::int64_t column = grid_thread() / kWarpSize;
  if (column >= args.columns) return;
  const float2* own = reinterpret_cast<const float2*>(args.workspace) + column * parts;
  float2 sums = {0, 0};
  for (int i = threadIdx.x % kWarpSize; i < parts; i += kWarpSize) sums = {sums.x + own[i].x, sums.y + own[i].y};
  sums = {warp_reduce(sums.x), warp_reduce(sums.y)};
  if (threadIdx.x % kWarpSize != 0) return;
  args.d_gain[column] = sums.x;
  args.d_bias[column] = sums.y;
}

bool is_packed(const NormRows& size) { return size.columns * size_of(size.type) % sizeof(uint4) == 0; }

int backward_warps(const NormRows& size) { return std::min(kWarps, LayerNormBackwardArgs::kMaxColumns / size.columns); }

unsigned backward_blocks(const NormRows& size, int sm_count) {
  const int warps = backward_warps(size);
  return Queue{nullptr, sm_count}.blocks_for(size.rows, warps, kBackwardWarpsPerSm / warps);
}

}  // namespace

void layer_norm(const Queue& queue, const LayerNormArgs& args) {
  with_pack(args.type, is_packed(args), [&](auto zero, auto size) {
    launch(layer_norm_rows<decltype(zero), decltype(size)::value>, queue.blocks_for(args.rows, kWarps, kBlocksPerSm),
           kThreads, 0, queue, args);
  });
}

std::int64_t layer_norm_backward_workspace(const NormRows& size, int sm_count) {
  return std::int64_t{size.columns} * backward_blocks(size, sm_count) * sizeof(float2);
}

void layer_norm_backward(const Queue& queue, const LayerNormBackwardArgs& args) {
  const int warps = backward_warps(args);
  const unsigned blocks = backward_blocks(args, queue.sm_count);
  with_pack(args.type, is_packed(args), [&](auto zero, auto size) {
    launch(layer_norm_gradient<decltype(zero), decltype(size)::value>, blocks, warps * kWarpSize,
           sizeof(float2) * warps * args.columns, queue, args);
  });
  launch(layer_norm_backward_reduce, (args.columns + kWarps - 1) / kWarps, kThreads, 0, queue, args,
         static_cast<int>(blocks));
}

}  // namespace gpubench::kernels
