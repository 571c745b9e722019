// Computes: sums[slot, i] = sum over c of weight[the slot's expert][i, c] * x[slot, c] on tensor cores, with fp32 sums,
//           and then the epilogue. A library would need each expert's number of tokens on the host.
// Bytes:    an expert's weights once for each tile of its tokens, and x, which the blocks of a tile share in L2.
// Threads:  a block has 128 rows of weights and a tile of tokens, and each warp 32 of the rows. The next step's
//           columns arrive while the warps multiply.
#include "kernels/epilogue.cuh"
#include "kernels/experts.hpp"
#include "kernels/flash_tiles.cuh"
#include "kernels/images.hpp"
#include "kernels/launch.cuh"

namespace gpubench::kernels {
namespace {

using namespace flash;

constexpr int kPairs = 64, kRows = 2 * kPairs, kWarpRows = kRows / kWarps;
constexpr int kTokens = kGroupedMmaTokens, kStepColumns = 64;
constexpr int kSharedBytes = 2 * (kRows + kTokens) * kStepColumns * 2;
using StagedSums = float[kTokens][kRows + 4];
static_assert(sizeof(StagedSums) <= kSharedBytes);

// The sums pass through shared memory, so that each thread gets runs of columns.
[[maybe_unused]] __device__ void finish_tile(const GroupedMmaArgs& args, const ColumnGroups& columns,
                                             const ExpertTile& tile, const Accumulator<kWarpRows, kTokens>& sums) {
  constexpr int kRuns = kPairs / kVec8;
  auto& staged = *dynamic_shared<StagedSums>();
  const int first_row = warp_id() * kWarpRows;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < sums.kLaneRows * sums.kLaneColumns; ++i) {
    const int r = i / sums.kLaneColumns, c = i % sums.kLaneColumns;
    staged[sums.column(c)][first_row + sums.row(r)] = sums(r, c);
  }
  __syncthreads();
  const int offset = threadIdx.x % kRuns * kVec8;
#pragma unroll 1
  for (int token = threadIdx.x / kRuns; tile.first + token < tile.end; token += kThreads / kRuns) {
    const auto run = [&](int column) {
      const auto* quads = reinterpret_cast<const float4*>(&staged[token][column]);
      return join_quads(quads[0], quads[1]);
    };
    finish_pair<false, false>(args.epilogue, args.experts.order[tile.first + token],
                              columns.pair(blockIdx.x * kPairs + offset), run(offset), run(kPairs + offset),
                              shift_of(args.experts, tile.expert));
  }
}

template <class T>
__device__ void run_tile(const GroupedMmaArgs& args, const ColumnGroups& columns) {
  const ExpertTile tile = args.experts.tiles[blockIdx.y];
  if (tile.first == tile.end) return;
  const ColumnPair at = columns.pair(blockIdx.x * kPairs).shifted(shift_of(args.experts, tile.expert));
  const auto buffer = [](int column) {
    return Tile<T, kStepColumns>{dynamic_shared<T>()}.from(column / kStepColumns % 2 * (kRows + kTokens));
  };
  const auto load = [&](int column) {
    const auto rows_from = [&](const void* matrix, std::int64_t row) {
      return static_cast<const T*>(matrix) + row * args.k + column;
    };
    const Tile<T, kStepColumns> to = buffer(column);
    const int left = args.k - column, first = args.weights.first;
    to.template load_async<kPairs>(at.first_left, left, rows_from(args.weights.data, at.first - first), args.k);
    to.from(kPairs).template load_async<kPairs>(at.second_left, left, rows_from(args.weights.data, at.second - first),
                                                args.k);
    to.from(kRows).template load_async<kTokens>(tile.end - tile.first, left, rows_from(args.x, tile.first), args.k);
    cp_async_commit();
  };

  const int first_row = warp_id() * kWarpRows;
  Accumulator<kWarpRows, kTokens> sums;
  load(0);
#pragma unroll 1
  for (int column = 0; column < args.k; column += kStepColumns) {
    cp_async_wait();
    __syncthreads();
    if (column + kStepColumns < args.k) load(column + kStepColumns);
    multiply_transposed(sums, buffer(column).from(first_row), buffer(column).from(kRows));
  }
  finish_tile(args, columns, tile, sums);
}

template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    grouped_mma_kernel([[maybe_unused]] const GroupedMmaArgs args, [[maybe_unused]] const ColumnGroups columns) {
  if constexpr (is_compiled<T>()) run_tile<T>(args, columns);
}

}  // namespace

bool has_grouped_mma(DType type, int compute_capability) {
  return is_supported(type, kStepColumns, compute_capability);
}

void grouped_mma(const Queue& queue, const GroupedMmaArgs& args) {
  const ColumnGroups columns{args.weights.first, args.weights.first + args.weights.rows, args.epilogue.group_or(kRows)};
  const dim3 grid(pieces_of(std::int64_t{columns.count()} * columns.half(), kPairs), args.experts.groups);
  launch(args.weights.type == DType::f16 ? grouped_mma_kernel<__half> : grouped_mma_kernel<__nv_bfloat16>, grid,
         kThreads, kSharedBytes, queue, args, columns);
}

}  // namespace gpubench::kernels
