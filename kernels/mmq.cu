// Computes: sums[token, i] = sum over c of weight[i, c] * x[token, c], in int8 over each block of 32 columns and in
//           fp32 across the blocks, and then the epilogue.
// Bytes:    the weights, once from memory: blocks that need the same ones are neighbours, and meet in L2, as they do
//           for x. With split-K, each split also writes its fp32 sums.
// Threads:  a block has a tile of weight rows and tokens, and walks along k. At each step it unpacks the weights into
//           shared memory as int8 with their scales, so that one inner loop serves every type. The next step's loads
//           are in flight, in registers, while the warps multiply.
#include <algorithm>
#include <type_traits>

#include "kernels/epilogue.cuh"
#include "kernels/launch.cuh"
#include "kernels/mmq_products.cuh"
#include "kernels/weight_formats.cuh"

namespace gpubench::kernels {
namespace {

template <int Index, int RowWarps, int TokenWarps>
struct Tile {
  static constexpr int kRows = kMmqTiles[Index].weight_rows, kTokens = kMmqTiles[Index].tokens;
  static constexpr int kColumns = kMmqTiles[Index].step_columns, kBlocksPerSm = kMmqTiles[Index].blocks_per_sm;
  static constexpr int kPieces = kColumns / 16, kBlocks = kColumns / 32;
  static constexpr int kStride = kPieces + 1;  // Eight rows then start in different banks.
  static constexpr int kRowWarps = RowWarps, kThreads = RowWarps * TokenWarps * kWarpSize;
  static constexpr int kWarpRows = kRows / kRowWarps, kWarpTokens = kTokens / TokenWarps;

  struct Step {
    uint4 weights[kRows][kStride], x[kTokens][kStride];
    // A block's scale, and then its minimum or the scale of its second half, where the type has one.
    float2 weight_scales[kBlocks][kRows + 16 / kBlocks];
    float2 x_scales[kBlocks][kTokens];
  };
  using Sums = float[kWarpRows / 16][kWarpTokens / 8][4];
  using StagedSums = float[kWarpTokens][kRows + 4];
  static_assert(sizeof(StagedSums) <= sizeof(Step) && sizeof(Step) <= 48 << 10);
};

struct Schedule {
  ColumnGroups columns;
  std::int64_t row_bytes;
  int token_tiles;
};

struct Corner {
  int pair, token, end_token;
};

// With experts, the grid's z counts their tiles.
[[maybe_unused]] __device__ ExpertShift block_shift(const MmqArgs& args) {
  return args.experts.tiles ? shift_of(args.experts, args.experts.tiles[blockIdx.z].expert) : ExpertShift{};
}

template <class T>
__device__ Corner block_corner(const MmqArgs& args, const Schedule& schedule) {
  const int pair = static_cast<int>(blockIdx.x / schedule.token_tiles) * (T::kRows / 2);
  if (!args.experts.tiles) return {pair, static_cast<int>(blockIdx.x % schedule.token_tiles) * T::kTokens, args.rows};
  const ExpertTile tile = args.experts.tiles[blockIdx.z];
  return {pair, tile.first, tile.end};
}

// ---- From global to shared memory ----

// A thread's share of one step. Rows and tokens past the end repeat the last, and columns past the end are zeros.
template <class Format, class T>
class Loader {
 public:
  // The first half of the tile's rows are the first columns of its pairs.
  __device__ Loader(const MmqArgs& args, const Schedule& schedule, Corner corner) : first_token_(corner.token) {
    const ExpertShift shift = block_shift(args);
#pragma unroll
    for (int i = 0; i < kChunkLoads; ++i) {
      const int row = row_of(i);
      const ColumnPair pair = schedule.columns.pair(corner.pair + row % (T::kRows / 2));
      const int in_matrix = (row < T::kRows / 2 ? pair.first : pair.second) - args.weights.first;
      rows_[i] = static_cast<const std::uint8_t*>(args.weights.data) +
                 (min(in_matrix, args.weights.rows - 1) + (row < T::kRows / 2 ? shift.first : shift.second)) *
                     schedule.row_bytes;
    }
  }

  __device__ void fetch(const MmqArgs& args, int step) {
    const int chunk = step * kChunks + static_cast<int>(threadIdx.x % kChunks);
#pragma unroll
    for (int i = 0; i < kChunkLoads; ++i) {
      raw_[i] = {};
      if (chunk * kChunkColumns<Format> < args.k) raw_[i] = Format::fetch({rows_[i], args.k, args.weights.type}, chunk);
    }
    const int piece = step * T::kPieces + static_cast<int>(threadIdx.x % T::kPieces), pieces = args.k / 16;
#pragma unroll
    for (int i = 0; i < kPieceLoads; ++i) {
      const unsigned at = min(first_token_ + item(i) / T::kPieces, args.rows - 1) * pieces + piece;
      x_[i] = piece < pieces ? __ldg(reinterpret_cast<const uint4*>(args.x.codes) + at) : uint4{};
    }
#pragma unroll
    for (int i = 0; i < kScaleLoads; ++i) {
      const int block = step * T::kBlocks + item(i) / T::kTokens;
      const unsigned at = block * args.rows + min(first_token_ + item(i) % T::kTokens, args.rows - 1);
      x_scales_[i] = 2 * block < pieces ? __ldg(reinterpret_cast<const float2*>(args.x.scales) + at) : float2{};
    }
  }

  __device__ void store(typename T::Step& to, int step) const {
    const unsigned chunk = threadIdx.x % kChunks;
#pragma unroll
    for (int i = 0; i < kChunkLoads * Format::kPieces; ++i) {
      // Eight chunks of a row would meet in the banks, so four of them take their pieces the other way round.
      const int which = (i + static_cast<int>(chunk / 4)) % Format::kPieces, load = i / Format::kPieces;
      Piece piece = Format::piece(raw_[load], step * kChunks + chunk, which);
      if constexpr (Format::kMinimumPerPiece) piece.scale = Format::scale_and_minimum(raw_[load], chunk, which);
      store_piece(to, row_of(load), piece_index<Format>(chunk, which), piece);
    }
#pragma unroll
    for (int i = 0; i < kPieceLoads; ++i) to.x[item(i) / T::kPieces][item(i) % T::kPieces] = x_[i];
#pragma unroll
    for (int i = 0; i < kScaleLoads; ++i) to.x_scales[item(i) / T::kTokens][item(i) % T::kTokens] = x_scales_[i];
  }

 private:
  static constexpr int kChunks = T::kColumns / kChunkColumns<Format>;  // In a row.
  static constexpr int kChunkLoads = T::kRows * kChunks / T::kThreads;
  static constexpr int kPieceLoads = T::kTokens * T::kPieces / T::kThreads;
  static constexpr int kScaleLoads = T::kTokens * T::kBlocks / T::kThreads;

  __device__ static int item(int load) {
    const auto thread = static_cast<int>(threadIdx.x % T::kThreads);  // Tells the compiler its range.
    return load * T::kThreads + thread;
  }
  __device__ static int row_of(int load) { return item(load) / kChunks; }

  __device__ static void store_piece(typename T::Step& to, int row, unsigned index, const Piece& piece) {
    // Takes the zero point off each byte, with no borrow between them.
    const auto centred = [](std::uint32_t word) {
      return Format::kZero == 0 ? word : (word + (128 - Format::kZero) * 0x01010101U) ^ 0x80808080U;
    };
    to.weights[row][index] = {centred(piece.q[0]), centred(piece.q[1]), centred(piece.q[2]), centred(piece.q[3])};
    float2& scales = to.weight_scales[index / 2][row];
    if (Format::kScalePerPiece || Format::kMinimumPerPiece) {
      (index % 2 == 0 ? scales.x : scales.y) = piece.scale;
    } else if (index % 2 == 0) {
      scales = {piece.scale, piece.offset};
    }
  }

  int first_token_;
  const std::uint8_t* rows_[kChunkLoads];
  typename Format::Raw raw_[kChunkLoads];
  uint4 x_[kPieceLoads];
  float2 x_scales_[kScaleLoads];
};

// ---- The products ----

// 16 rows by 8 tokens. A row has its scale and its minimum.
template <class Format, class Product>
__device__ void accumulate(const typename Product::Weights& weights, const float2 (&rows)[2],
                           const typename Product::Tokens& x, int eight, float4 x_scales, float (&sums)[4]) {
  const int start = __float_as_int(kRounder);
  int dots[4] = {start, start, start, start};
  Format::kScalePerPiece ? Product::add_half(weights, x, eight, 0, dots) : Product::add(weights, x, eight, dots);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] = fmaf(scaled(dots[i], rows[i / 2].x), i % 2 == 0 ? x_scales.x : x_scales.z, sums[i]);
    if (Format::kHasMinimum) sums[i] = fmaf(-rows[i / 2].y, i % 2 == 0 ? x_scales.y : x_scales.w, sums[i]);
  }
}

// The columns that share a scale, from `piece` on. Where those are 16, the next piece or the padding is loaded too, and
// not used. Where each piece has a minimum, the odd `piece` stands for a second product, with those as the weights.
template <class Format, class T, class Product>
__device__ void multiply_block(const typename T::Step& step, int piece, int row, int token, int lane,
                               typename T::Sums& sums) {
  constexpr int kRowTiles = T::kWarpRows / 16;
  const int first = Format::kMinimumPerPiece ? piece / 2 * 2 : piece;
  typename Product::Weights weights[kRowTiles];
  float2 rows[kRowTiles][2];
#pragma unroll
  for (int m = 0; m < kRowTiles; ++m) {
    Product::load(weights[m], &step.weights[0][0] + (row + 16 * m) * T::kStride + first, T::kStride, lane);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float2& scales = step.weight_scales[piece / 2][row + 16 * m + 8 * i + lane / 4];
      rows[m][i] = Format::kScalePerPiece ? float2{reinterpret_cast<const float*>(&scales)[piece % 2], 0} : scales;
      if constexpr (Format::kMinimumPerPiece) {
        const unsigned early = __float_as_uint(scales.x), late = __float_as_uint(scales.y);
        rows[m][i].x = __uint_as_float((piece == first ? early : late) & ~15U);
        if (piece != first) Product::fill(weights[m], i, (early & 15) * 0x01010101U, (late & 15) * 0x01010101U);
      }
    }
  }
  typename Product::Tokens x;
#pragma unroll
  for (int n = 0; n < T::kWarpTokens / 8; ++n) {
    if (n % 2 == 0) Product::load(x, &step.x[0][0] + (token + 8 * n) * T::kStride + first, T::kStride, lane);
    const float4 x_scales = *reinterpret_cast<const float4*>(&step.x_scales[piece / 2][token + 8 * n + lane % 4 * 2]);
#pragma unroll
    for (int m = 0; m < kRowTiles; ++m)
      accumulate<Format, Product>(weights[m], rows[m], x, n % 2, x_scales, sums[m][n]);
  }
}

// ---- The epilogue ----

// The sums pass through shared memory, one warp's tokens at a time, so that each thread gets runs of columns.
template <class T>
__device__ void finish_tile(const MmqArgs& args, const Schedule& schedule, Corner corner, int row, int token, int lane,
                            const typename T::Sums& sums) {
  constexpr int kRuns = T::kRows / 2 / kVec8;
  auto& staged = *dynamic_shared<typename T::StagedSums>();
#pragma unroll 1
  for (int first = 0; first < T::kTokens && corner.token + first < corner.end_token; first += T::kWarpTokens) {
    __syncthreads();
    if (first == token) {
#pragma unroll
      for (int i = 0; i < T::kWarpRows * T::kWarpTokens / kWarpSize; ++i) {
        const int m = i / 4 % (T::kWarpRows / 16), n = i / 4 / (T::kWarpRows / 16);
        staged[8 * n + lane % 4 * 2 + i % 2][row + 16 * m + lane / 4 + i / 2 % 2 * 8] = sums[m][n][i % 4];
      }
    }
    __syncthreads();
    static_assert(T::kWarpTokens * kRuns <= T::kThreads);
    const int own = threadIdx.x / kRuns, offset = threadIdx.x % kRuns * kVec8;
    const int at = corner.token + first + own;
    if (own >= T::kWarpTokens || at >= corner.end_token) continue;
    const auto run = [&](int column) {
      const auto* quads = reinterpret_cast<const float4*>(&staged[own][column]);
      return join_quads(quads[0], quads[1]);
    };
    finish_pair<false, false>(args.epilogue, args.experts.order ? args.experts.order[at] : blockIdx.y * args.rows + at,
                              schedule.columns.pair(corner.pair + offset), run(offset), run(T::kRows / 2 + offset),
                              block_shift(args));
  }
}

// ---- The kernel ----

template <class Format, class T, class Product>
__device__ void run_tile(const MmqArgs& args, const Schedule& schedule) {
  auto& shared = *dynamic_shared<typename T::Step>();
  const int lane = threadIdx.x % kWarpSize;
  // The shuffle shows the compiler that branches on this do not divide a warp.
  const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0);
  const int row = warp % T::kRowWarps * T::kWarpRows, token = warp / T::kRowWarps * T::kWarpTokens;
  const Corner corner = block_corner<T>(args, schedule);
  if (corner.token == corner.end_token) return;
  const bool idle = corner.token + token >= corner.end_token;
  const int steps = (args.k + T::kColumns - 1) / T::kColumns;
  const int begin = steps * blockIdx.y / gridDim.y, end = steps * (blockIdx.y + 1) / gridDim.y;

  Loader<Format, T> loader(args, schedule, corner);
  typename T::Sums sums = {};
  // Beside the largest tile's operands for dp4a, the largest format has no registers to wait in.
  constexpr bool kAhead = !std::is_same_v<Product, Dp4aProduct> || T::kBlocksPerSm > 1 || Format::kRegisters < 12;
  if (kAhead) loader.fetch(args, begin);
#pragma unroll 1
  for (int step = begin; step < end; ++step) {
    if (!kAhead) loader.fetch(args, step);
    __syncthreads();
    loader.store(shared, step);
    __syncthreads();
    if (kAhead && step + 1 < end) loader.fetch(args, step + 1);
    if (idle) continue;
#pragma unroll(T::kBlocks / 4)  // Any further, and the sums would spill.
    for (int piece = 0; piece < T::kPieces; piece += Format::kScalePerPiece || Format::kMinimumPerPiece ? 1 : 2) {
      multiply_block<Format, T, Product>(shared, piece, row, token, lane, sums);
    }
  }
  finish_tile<T>(args, schedule, block_corner<T>(args, schedule), row, token, lane, sums);  // No register kept it.
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 1000
constexpr int kMostBlocksOfBytes = 2;  // Weights of 8 bits take twice the loads, which here would spill with three.
#else
constexpr int kMostBlocksOfBytes = 3;
#endif

template <class Format, class T, class Product>
constexpr int kBlocksPerSm = std::min({T::kBlocksPerSm, Product::kMostBlocksPerSm,
                                       Format::kPieces == 1 ? kMostBlocksOfBytes : 3});

// Where the card's code does not hold it, the kernel is empty and no plan launches it.
template <class Format, class T, class Product>
__global__ void __launch_bounds__(T::kThreads, kBlocksPerSm<Format, T, Product>)
    mmq_kernel(const MmqArgs args, const Schedule schedule) {
#ifdef __CUDA_ARCH__
  if constexpr (Product::kFirst * 10 <= __CUDA_ARCH__ && __CUDA_ARCH__ <= Product::kLast * 10)
#endif
    run_tile<Format, T, Product>(args, schedule);
}

template <class Format, class T>
void launch_tiles(const Queue& queue, const MmqArgs& args, MmqShape shape) {
  const Schedule schedule{
      {args.weights.first, args.weights.first + args.weights.rows, args.epilogue.group_or(T::kRows)},
      row_bytes(args.weights.type, args.k),
      args.experts.tiles ? 1 : (args.rows + T::kTokens - 1) / T::kTokens};
  const int row_tiles = (2 * schedule.columns.count() * schedule.columns.half() + T::kRows - 1) / T::kRows;
  const dim3 grid(row_tiles * schedule.token_tiles, shape.splits, args.experts.groups);
  launch(shape.tensor_cores ? mmq_kernel<Format, T, MmaProduct> : mmq_kernel<Format, T, Dp4aProduct>, grid, T::kThreads,
         sizeof(typename T::Step), queue, args, schedule);
}

}  // namespace

void mmq(const Queue& queue, const MmqArgs& args, MmqShape shape) {
  with_quantized_format(args.weights.type, [&](auto format) {
    using Format = decltype(format);
    if (shape.tile == 0) return launch_tiles<Format, Tile<0, 4, 1>>(queue, args, shape);
    if (shape.tile == 1) return launch_tiles<Format, Tile<1, 2, 2>>(queue, args, shape);
    launch_tiles<Format, Tile<2, 2, 4>>(queue, args, shape);
  });
}

}  // namespace gpubench::kernels
