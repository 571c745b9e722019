// How much of x and of the weights a matvec block holds at a time, and how x gets into shared memory.
#pragma once

#include "kernels/matvec.hpp"
#include "kernels/matvec_arithmetic.cuh"

namespace gpubench::kernels {

inline constexpr int kMaxWarps = kMatVecThreadsForOneRow / kWarpSize;
using Squares = float[kMatVecRows][kMaxWarps];  // Each warp's part of the sum of x^2.
inline constexpr int kTileBytes = 48 * 1024 - sizeof(Squares);

// What a thread holds in registers, for up to `Rows` rows of x. Only kernels with `Extras` have the code for a layer
// norm and for gelu, which costs the others no registers.
template <class ArithmeticType, int Rows, bool Extras = false>
struct MatVecTiling {
  using Arithmetic = ArithmeticType;
  using Format = typename Arithmetic::Format;
  using Step = typename Arithmetic::Step;
  static constexpr int kRows = Rows;
  static constexpr bool kExtras = Extras;
  static constexpr int kThreads = Rows == 1 ? kMatVecThreadsForOneRow : kMatVecThreadsForSeveralRows;
  static constexpr int kWeightRows = Rows == 1 ? 2 : 4;
  static constexpr int kStepColumns = kWarpSize * kChunkColumns<Format>;
  static constexpr int kStepsThatFit = kTileBytes / (Rows * sizeof(Step));
  // Loads in flight: 8 chunks, or 4 if they are large or their arithmetic is long.
  static constexpr bool kLarge = Format::kRegisters > (Rows == 1 ? 6 : 8);
  static constexpr int kChunks = kLarge || kStepsThatFit < 4 || !Format::kAligned ? 4 : 8;
  static constexpr int kDepth = kChunks / kWeightRows;
  static constexpr int kSegmentsInFlight = !Format::kAligned ? 1 : Rows == 1 ? 2 : 4;
  static_assert(kDepth <= kStepsThatFit && Rows * kWeightRows <= kWarpSize);
};

template <class T>
__host__ __device__ int steps_in(int columns) {
  return (columns + T::kStepColumns - 1) / T::kStepColumns;
}

// The steps of x that are staged at a time: the whole row, or a multiple of the depth.
template <class T>
__host__ __device__ int tile_steps_in(int bytes, int rows, int k) {
  const int fit = bytes / (rows * static_cast<int>(sizeof(typename T::Step)));
  return steps_in<T>(k) <= fit ? steps_in<T>(k) : fit / T::kDepth * T::kDepth;
}

// ---- Experts. The grid's y counts their slots where a thread holds one row of x, and else their tiles. ----

template <class T>
__device__ bool has_experts(const MatVecArgs& args) {
  return !T::kExtras && args.experts.ids;
}

template <class T>
__device__ ExpertTile tile_of(const MatVecArgs& args) {
  if (!has_experts<T>(args)) return {0, 0, args.rows};
  return T::kRows == 1 ? ExpertTile{args.experts.ids[blockIdx.y], 0, 1} : args.experts.tiles[blockIdx.y];
}

// Where one of the block's rows lies in the output, and in x.
template <class T>
__device__ int output_row(const MatVecArgs& args, int row) {
  if (!has_experts<T>(args)) return args.first_row + row;
  return T::kRows == 1 ? static_cast<int>(blockIdx.y) : args.experts.order[args.experts.tiles[blockIdx.y].first + row];
}
template <class T>
__device__ std::int64_t input_row(const MatVecArgs& args, int row) {
  return has_experts<T>(args) ? output_row<T>(args, row) / args.experts.slots_per_row : row;
}

// ---- Staging x ----

inline constexpr int kSegmentColumns = kWarpSize * kVec8;

template <class Format>
__device__ RawVec8 fetch_input(Array from, std::int64_t index, int left) {
  if (Format::kAligned) return fetch_vec8(from, index);
  const Vec8 values = load_vec8(from, index, left);
  const auto bits = [&](int i) { return __float_as_uint(values.item[i]); };
  return {{bits(0), bits(1), bits(2), bits(3)}, {bits(4), bits(5), bits(6), bits(7)}};
}

// Multiplies x by the gain, and returns the sum of its squares before that.
__device__ inline float apply_gain(Vec8& x, const Vec8& gain) {
  float squares = 0;
#pragma unroll
  for (int i = 0; i < kVec8; ++i) {
    squares = fmaf(x.item[i], x.item[i], squares);
    x.item[i] *= gain.item[i];
  }
  return squares;
}

// Fills `tile`, [steps, rows], from `first_column` on. Warps take turns at segments of 256 columns of one row.
template <class T>
__device__ void stage_tile(const MatVecArgs& args, int warp, int rows, int first_column, int columns,
                           typename T::Step* tile, Squares& squares) {
  const int lane = threadIdx.x % kWarpSize, warps = blockDim.x / kWarpSize;
  const int segments = (columns + kSegmentColumns - 1) / kSegmentColumns * rows;
  const Array gain{args.norm_gain, DType::f32};
#pragma unroll 1
  for (int first = warp; first < segments; first += warps * T::kSegmentsInFlight) {
    RawVec8 raw_x[T::kSegmentsInFlight] = {}, raw_gain[T::kSegmentsInFlight] = {};
    int row[T::kSegmentsInFlight], column[T::kSegmentsInFlight];
#pragma unroll
    for (int i = 0; i < T::kSegmentsInFlight; ++i) {
      row[i] = (first + i * warps) % rows;
      column[i] = (first + i * warps) / rows * kSegmentColumns + lane * kVec8;
      if (column[i] >= columns) continue;
      const int at = first_column + column[i], left = columns - column[i];
      raw_x[i] = fetch_input<typename T::Format>(args.x, input_row<T>(args, row[i]) * args.k + at, left);
      if (gain.data) raw_gain[i] = fetch_input<typename T::Format>(gain, at, left);
    }
#pragma unroll
    for (int i = 0; i < T::kSegmentsInFlight; ++i) {
      if (first + i * warps >= segments) break;
      Vec8 x = widen(raw_x[i], T::Format::kAligned ? args.x.type : DType::f32);
      if (gain.data) {
        const float sum = warp_reduce(apply_gain(x, widen(raw_gain[i], DType::f32)));
        if (lane == 0) squares[row[i]][warp] += sum;
      }
      const bool inside = column[i] < columns;
      const int step = inside ? column[i] / T::kStepColumns : 0;
      T::Arithmetic::stage(tile[step * rows + row[i]], column[i] % T::kStepColumns, x, inside);
    }
  }
}

// Each lane's share of the sum of term(value) over one row of x.
template <class Term>
__device__ float sum_over_row(const MatVecArgs& args, int row, int lane, Term term) {
  float sum = 0;
#pragma unroll 1
  for (int column = lane * kVec8; column < args.k; column += kSegmentColumns) {
    const Vec8 x = load_vec8(args.x, std::int64_t{row} * args.k + column, args.k - column);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) sum += column + i < args.k ? term(x.item[i]) : 0;
  }
  return sum;
}

// As stage_tile, for a layer norm, whose bias keeps its factor from being applied later. So each warp works out its
// row's mean and variance for itself, with no barrier: the other warps are bringing the rest of the row into the cache.
template <class T>
__device__ void stage_normalized_tile(const MatVecArgs& args, int warp, int rows, int first_column, int columns,
                                      typename T::Step* tile) {
  const int lane = threadIdx.x % kWarpSize, warps = blockDim.x / kWarpSize;
  const int segments = (columns + kSegmentColumns - 1) / kSegmentColumns * rows;
  const float share = __fdividef(1, static_cast<float>(args.k));
#pragma unroll 1
  for (int segment = warp; segment < segments; segment += warps) {
    const int row = segment % rows, column = segment / rows * kSegmentColumns + lane * kVec8;
    const int at = first_column + column, left = columns - column;
    RawVec8 raw_x = {}, raw_gain = {}, raw_bias = {};
    if (left > 0) {
      raw_x = fetch_input<typename T::Format>(args.x, std::int64_t{row} * args.k + at, left);
      raw_gain = fetch_input<typename T::Format>({args.norm_gain, DType::f32}, at, left);
      raw_bias = fetch_input<typename T::Format>({args.norm_bias, DType::f32}, at, left);
    }
    const float mean = share * warp_reduce(sum_over_row(args, row, lane, [](float x) { return x; }));
    const float squares = warp_reduce(sum_over_row(args, row, lane, [=](float x) { return (x - mean) * (x - mean); }));
    const float factor = rsqrtf(share * squares + args.epsilon);
    Vec8 x = widen(raw_x, T::Format::kAligned ? args.x.type : DType::f32);
    const Vec8 gain = widen(raw_gain, DType::f32), bias = widen(raw_bias, DType::f32);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) x.item[i] = fmaf((x.item[i] - mean) * factor, gain.item[i], bias.item[i]);
    const int step = left > 0 ? column / T::kStepColumns : 0;
    T::Arithmetic::stage(tile[step * rows + row], column % T::kStepColumns, x, left > 0);
  }
}

__device__ inline float norm_factor(const MatVecArgs& args, const float* squares) {
  float sum = 0;
#pragma unroll
  for (int warp = 0; warp < kMaxWarps; ++warp) sum += squares[warp];
  return rsqrtf(__fdividef(sum, static_cast<float>(args.k)) + args.epsilon);
}

}  // namespace gpubench::kernels
