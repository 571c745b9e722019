// Computes: out[row, i] = sum over c of weight[i, c] * x[row, c], with the norm before it and the epilogue after.
// Bytes:    the weights, once. Each block also reads x, which comes from L2.
// Threads:  a warp's task is one or two pairs of rows of weights, which share each read of x. Lane l takes chunks
//           l, l + 32, ...
//           Each block keeps x in shared memory, a tile of columns at a time, multiplied by the norm's gain and
//           quantized if the weights are. An RMS norm's other factor is one number a row, which quantizing ignores, so
//           it is applied to the sums. Thus x needs one pass, made while the first weights are in flight.
//           With experts, each row of the grid does all that for one expert, which it looks up on the device.
#include <algorithm>
#include <type_traits>

#include "kernels/epilogue.cuh"
#include "kernels/last_block.cuh"
#include "kernels/launch.cuh"
#include "kernels/matvec.hpp"
#include "kernels/matvec_tile.cuh"

namespace gpubench::kernels {
namespace {

struct Schedule {
  ColumnGroups columns;
  int tasks;
  std::int64_t row_bytes;
  int shared_bytes;
  bool dp4a;
};

// ---- Tasks ----

// A column past the end of the matrix repeats its last row, and the sum is dropped.
__device__ WeightRow weights_of(const MatVecArgs& args, const Schedule& schedule, int column, int shift) {
  const std::int64_t offset = (min(column - args.weights.first, args.weights.rows - 1) + shift) * schedule.row_bytes;
  return {static_cast<const std::uint8_t*>(args.weights.data) + offset, args.k, args.weights.type};
}

// Sums over the warp. Lane row * W + w gets the total of sums[row][w].
template <int Rows, int W>
__device__ float total_for_lane(const float (&sums)[Rows][W], int rows, int lane) {
  float mine = 0;
#pragma unroll
  for (int row = 0; row < Rows; ++row) {
    if (row >= rows) break;
    // The first rounds also halve the values that a lane is left with, down to the one for lane % W.
    float values[W];
#pragma unroll
    for (int w = 0; w < W; ++w) values[w] = sums[row][w];
#pragma unroll
    for (int half = W / 2; half > 0; half /= 2) {
#pragma unroll
      for (int w = 0; w < half; ++w) {
        const float low = values[w], high = values[w + half];
        values[w] = (lane & half ? high : low) + __shfl_xor_sync(kWholeWarp, lane & half ? low : high, half);
      }
    }
#pragma unroll
    for (int flip = W; flip < kWarpSize; flip *= 2) values[0] += __shfl_xor_sync(kWholeWarp, values[0], flip);
    if (lane / W == row) mine = values[0];
  }
  return mine;
}

// ---- The kernel ----

template <class T>
__device__ void stage(const MatVecArgs& args, int warp, int rows, int first_column, int columns, typename T::Step* tile,
                      Squares& squares) {
  if constexpr (T::kExtras) {
    if (args.norm_bias) return stage_normalized_tile<T>(args, warp, rows, first_column, columns, tile);
  }
  stage_tile<T>(args, warp, rows, first_column, columns, tile, squares);
}

// One task for each warp. Warps without one have no `chunks`, and only help to stage x.
template <class T>
__device__ void sweep_columns(const MatVecArgs& args, int warp, int tile_steps, int rows, int chunks, bool first_round,
                              const WeightRow (&weights)[T::kWeightRows], Squares& squares,
                              float (&sums)[T::kRows][T::kWeightRows]) {
  auto* tile = dynamic_shared<typename T::Step>();
  const int lane = threadIdx.x % kWarpSize;
  const int steps = steps_in<T>(args.k);
  const bool must_stage = first_round || steps > tile_steps;
#pragma unroll 1
  for (int step = 0, in_tile = 0; step < steps; step += T::kDepth, in_tile += T::kDepth) {
    const int chunk = step * kWarpSize + lane;
    typename T::Format::Raw raw[T::kDepth][T::kWeightRows] = {};
#pragma unroll
    for (int i = 0; i < T::kDepth; ++i) {
      if (chunk + i * kWarpSize >= chunks) continue;
#pragma unroll
      for (int w = 0; w < T::kWeightRows; ++w) raw[i][w] = T::Format::fetch(weights[w], chunk + i * kWarpSize);
    }
    if (in_tile == tile_steps) in_tile = 0;
    if (in_tile == 0 && must_stage) {
      const int column = step * T::kStepColumns;
      __syncthreads();
      stage<T>(args, warp, rows, column, min(tile_steps * T::kStepColumns, args.k - column), tile, squares);
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < T::kDepth; ++i) {
      if (chunk + i * kWarpSize >= chunks) continue;
      T::Arithmetic::multiply(raw[i], tile + (in_tile + i) * rows, lane, rows, sums);
    }
  }
}

// Blocks with the same x have the same tasks, so the last of them for a token has all that those columns need.
__device__ void mix_if_last(const MatVecArgs& args) {
  const ExpertMix& mix = args.mix;
  const int token = blockIdx.y / mix.chosen;
  if (!is_last_block(args.arrivals + token * gridDim.x + blockIdx.x, mix.chosen)) return;
  const volatile float* sums = mix.sums;
  const int first = 2 * (blockIdx.x + threadIdx.x / 2 * gridDim.x) + threadIdx.x % 2;
#pragma unroll 1
  for (int column = first; column < mix.width; column += gridDim.x * blockDim.x) {
    const std::int64_t at = std::int64_t{token} * mix.width + column;
    float total = mix.add.data ? load_real(mix.add, at) : 0;
#pragma unroll 4
    for (int slot = token * mix.chosen; slot < (token + 1) * mix.chosen; ++slot) {
      total = fmaf(mix.weights[slot], sums[std::int64_t{slot} * mix.width + column], total);
    }
    store_real(mix.out, at, total);
  }
}

template <class T>
__device__ void run_tasks(const MatVecArgs& args, const Schedule& schedule) {
  constexpr int kW = T::kWeightRows, kColumns = kChunkColumns<typename T::Format>;
  __shared__ Squares squares;
  const int lane = threadIdx.x % kWarpSize, blocks = gridDim.x;
  // The shuffle shows the compiler that branches on this do not divide a warp.
  const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0);
  const ExpertTile tile = tile_of<T>(args);
  const int rows = T::kRows == 1 ? 1 : tile.end - tile.first;
  if (rows == 0) return;
  const int tasks = schedule.tasks;
  const int tile_steps = tile_steps_in<T>(schedule.shared_bytes, rows, args.k);
  if (threadIdx.x < kMatVecRows * kMaxWarps) squares[threadIdx.x / kMaxWarps][threadIdx.x % kMaxWarps] = 0;

  float factor = 1;
  // Consecutive tasks go to different blocks, so that a last, partial round is spread over all the SMs.
  for (int first = blockIdx.x; first < tasks; first += blocks * (blockDim.x / kWarpSize)) {
    const bool first_round = first < blocks;
    const int task = first + warp * blocks;
    WeightRow weights[kW];
#pragma unroll
    for (int w = 0; w < kW; w += 2) {
      const ColumnPair pair = schedule.columns.pair((task * kW + w) / 2);
      const ExpertShift shift = shift_of(args.experts, tile.expert);
      weights[w] = weights_of(args, schedule, pair.first, shift.first);
      weights[w + 1] = weights_of(args, schedule, pair.second, shift.second);
    }
    float sums[T::kRows][kW] = {};
    const int chunks = task < tasks ? (args.k + kColumns - 1) / kColumns : 0;
    sweep_columns<T>(args, warp, tile_steps, rows, chunks, first_round, weights, squares, sums);
    if (task >= tasks) continue;
    const bool scales_sums = args.norm_gain && !(T::kExtras && args.norm_bias);
    if (first_round && scales_sums) factor = norm_factor(args, squares[lane / kW % T::kRows]);
    const float first_sum = factor * total_for_lane(sums, rows, lane);
    const float second_sum = __shfl_xor_sync(kWholeWarp, first_sum, 1);
    if (lane % 2 != 0 || lane / kW >= rows) continue;
    finish_pair<T::kExtras, true, 1>(args.epilogue, output_row<T>(args, lane / kW),
                                     schedule.columns.pair((task * kW + lane % kW) / 2), {first_sum}, {second_sum},
                                     shift_of(args.experts, tile.expert));
  }
  if constexpr (T::kRows == 1 && !T::kExtras) {
    if (args.mix.sums) mix_if_last(args);
  }
}

// Code for a card holds only the arithmetic that suits it, which halves the time to compile. As it may be run on a
// newer card, the launch suits both. A host compiler keeps both, and the schedule chooses.
template <class Newer, class Older>
__global__ void __launch_bounds__(Newer::kThreads, 1) matvec_kernel(const MatVecArgs args, const Schedule schedule) {
#ifdef __CUDA_ARCH__
  run_tasks<std::conditional_t<GPUBENCH_DP4A, Newer, Older>>(args, schedule);
#else
  if (schedule.dp4a) return run_tasks<Newer>(args, schedule);
  run_tasks<Older>(args, schedule);
#endif
}

template <class T>
int tile_bytes(const MatVecArgs& args, int most_columns) {
  const int steps = tile_steps_in<T>(kTileBytes, args.rows, std::min(args.k, most_columns));
  return steps * args.rows * static_cast<int>(sizeof(typename T::Step));
}

template <class Newer, class Older>
void launch_tiled(const Queue& queue, const MatVecArgs& args, MatVecShape shape) {
  constexpr int kPairsPerTask = Newer::kWeightRows / 2;
  Schedule schedule{{args.weights.first, args.weights.first + args.weights.rows, args.epilogue.group_or(2)}};
  schedule.tasks = (schedule.columns.count() * schedule.columns.half() + kPairsPerTask - 1) / kPairsPerTask;
  schedule.row_bytes = row_bytes(args.weights.type, args.k);
  schedule.dp4a = queue.compute_capability >= 61;
  schedule.shared_bytes =
      std::max(tile_bytes<Newer>(args, schedule.dp4a ? args.k : Newer::kDepth * Newer::kStepColumns),
               tile_bytes<Older>(args, schedule.dp4a ? Older::kDepth * Older::kStepColumns : args.k));
  // Slots share one wave of blocks. Tiles differ in their work, so they get several.
  const unsigned groups = args.experts.groups, waves = args.experts.tiles ? 4 : 1;
  const unsigned blocks = std::min(queue.blocks_for(schedule.tasks, shape.threads / kWarpSize, shape.blocks_per_sm),
                                   std::max(waves * queue.sm_count * shape.blocks_per_sm / groups, 1U));
  launch(matvec_kernel<Newer, Older>, dim3{blocks, groups}, shape.threads, schedule.shared_bytes, queue, args,
         schedule);
}

template <class Newer, class Older = Newer>
void launch_with(const Queue& queue, const MatVecArgs& args, MatVecShape shape) {
  if (args.rows == 1) return launch_tiled<MatVecTiling<Newer, 1>, MatVecTiling<Older, 1>>(queue, args, shape);
  launch_tiled<MatVecTiling<Newer, kMatVecRows>, MatVecTiling<Older, kMatVecRows>>(queue, args, shape);
}

template <class Format, int Rows>
void launch_as(const Queue& queue, const MatVecArgs& args, MatVecShape shape) {
  using Tiling = MatVecTiling<FloatArithmetic<Format, false>, Rows, true>;
  shape.threads = std::min(shape.threads, Tiling::kThreads);
  launch_tiled<Tiling, Tiling>(queue, args, shape);
}

// Decoding takes one aligned row. One slower kernel serves all the rest, as each takes seconds to compile.
void launch_with_extras(const Queue& queue, const MatVecArgs& args, MatVecShape shape) {
  if (args.rows > 1 || args.k % kVec8 != 0) return launch_as<UnalignedFormat, kMatVecRows>(queue, args, shape);
  if (args.weights.type == DType::f16) return launch_as<RealFormat<DType::f16>, 1>(queue, args, shape);
  if (args.weights.type == DType::bf16) return launch_as<RealFormat<DType::bf16>, 1>(queue, args, shape);
  launch_as<RealFormat<DType::f32>, 1>(queue, args, shape);
}

}  // namespace

void matvec(const Queue& queue, const MatVecArgs& args, MatVecShape shape) {
  if (args.norm_bias || args.epilogue.kind == Epilogue::Kind::gelu) return launch_with_extras(queue, args, shape);
  const auto as_real = [&](auto format) { launch_with<FloatArithmetic<decltype(format), false>>(queue, args, shape); };
  if (is_quantized(args.weights.type)) {
    return with_quantized_format(args.weights.type, [&](auto format) {
      using Format = decltype(format);
      launch_with<Int8Arithmetic<Format>, FloatArithmetic<Format, true>>(queue, args, shape);
    });
  }
  if (args.k % kVec8 != 0) return as_real(UnalignedFormat{});
  if (args.weights.type == DType::f16) return as_real(RealFormat<DType::f16>{});
  if (args.weights.type == DType::bf16) return as_real(RealFormat<DType::bf16>{});
  as_real(RealFormat<DType::f32>{});
}

}  // namespace gpubench::kernels
