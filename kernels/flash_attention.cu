// Computes: softmax(scale * q . k) . v with a running softmax. Scores and sums are fp32, and probabilities are
//           rounded to the type before they are normalised. Heads are padded with zeros to 64, 96, 128 or 256.
// Bytes:    q and out once; the keys and values that a tile of rows may see, once for that tile.
// Threads:  a block takes a tile of rows, in which the heads of a group lie together and so share K and V. Each of its
//           four warps has 16 or 32 rows. V arrives while the warps multiply by K, and the next K while they do by V.
#include <cfloat>

#include "kernels/array.cuh"
#include "kernels/attention.hpp"
#include "kernels/flash_attention.hpp"
#include "kernels/flash_tiles.cuh"
#include "kernels/launch.cuh"

namespace gpubench::kernels {
namespace {

using namespace flash;

template <int Dim, int Rows, int Keys>
struct Shape {
  static constexpr int kDim = Dim, kRows = Rows, kKeys = Keys;
  // Where the registers have room for the queries, those lend their place in shared memory to V.
  static constexpr bool kHoldsQueries = kRows == kKeys;
  static constexpr int kSharedBytes = 2 * kDim * (2 * kKeys + (kHoldsQueries ? 0 : kRows));
  static constexpr int kBlocksPerSm = kHoldsQueries && kDim == 64 ? 3 : 2;  // It bounds the registers.
  static_assert(kSharedBytes <= 64 << 10, "Turing has no more");
};

// 32 rows to a warp halve the reads of shared memory. With heads of 128 that leaves registers for the scores of 32
// keys, and two blocks then share an SM that has 100 KiB.
template <class Visit>
void for_each_shape(std::int64_t head_dim, const Visit& visit) {
  const auto all = [&](auto... shapes) { (visit(shapes), ...); };
  if (head_dim <= 64) return all(Shape<64, 128, 64>{}, Shape<64, 64, 64>{});
  if (head_dim <= 96) return all(Shape<96, 128, 64>{}, Shape<96, 64, 64>{});
  if (head_dim <= 128) return all(Shape<128, 128, 32>{}, Shape<128, 64, 64>{});
  all(Shape<256, 64, 32>{});
}

// What a split leaves for each row of the output. Its largest score is in units of log 2.
struct alignas(8) Softmax {
  float largest = -FLT_MAX, total = 0;

  __device__ float log_sum_exp() const { return fmaf(largest, 1 / kLog2E, logf(total)); }
};

// A division by one multiplication. It is exact while dividend * value < 2^31.
struct Divisor {
  int value;
  unsigned reciprocal;

  explicit Divisor(int divisor) : value(divisor), reciprocal(((1U << 31) - 1) / divisor + 1) {}
  __device__ int quotient(int dividend) const { return static_cast<int>(__umulhi(2 * dividend, reciprocal)); }
};

struct Schedule {
  Divisor group, splits;
  float scale;                   // From products to scores in units of log 2.
  float* parts = nullptr;        // With splits: [rows of out, splits, head_dim], not normalised.
  Softmax* softmaxes = nullptr;  // With splits: [rows of out, splits].
};

// A block's rows. The grid is [sequences, tiles, kv_heads * splits], with the last tile first as it sees the most keys.
template <int kTileRows>
class BlockRows {
 public:
  __device__ BlockRows(const FlashArgs& args, const Schedule& schedule)
      : args_(args),
        schedule_(schedule),
        kv_head_(schedule.splits.quotient(static_cast<int>(blockIdx.x))),
        sequence_(static_cast<int>(blockIdx.z)),
        first_(static_cast<int>(gridDim.y - 1 - blockIdx.y) * kTileRows),
        position_(args.positions ? args.positions[sequence_] : args.keys) {}

  __device__ int split() const { return static_cast<int>(blockIdx.x) - kv_head_ * schedule_.splits.value; }
  // It may exceed the tile.
  __device__ int count() const { return args_.queries * schedule_.group.value - first_; }
  __device__ int visible_keys(int row) const { return min(position_ + query(min(row, count() - 1)) + 1, args_.keys); }

  __device__ int head(int row) const { return (kv_head_ - query(row)) * schedule_.group.value + first_ + row; }

  __device__ std::int64_t in_caches() const {
    return sequence_ * args_.kv_sequence_stride + kv_head_ * args_.kv_head_stride;
  }
  __device__ std::int64_t in_q(int row) const { return token(row) * args_.query_stride + head(row) * args_.head_dim; }
  __device__ std::int64_t out_row(int row) const { return token(row) * args_.heads + head(row); }
  __device__ std::int64_t in_log_sum_exp(int row) const {
    return (std::int64_t{sequence_} * args_.heads + head(row)) * args_.queries + query(row);
  }

 private:
  __device__ int query(int row) const { return schedule_.group.quotient(first_ + row); }
  __device__ std::int64_t token(int row) const { return sequence_ * args_.queries + query(row); }

  const FlashArgs& args_;
  const Schedule& schedule_;
  int kv_head_, sequence_, first_, position_;
};

// Turns a tile's products into weights, and fades what came before if a score is the largest so far. Each lane keeps
// the total of its own columns.
template <int kRows, int kKeys, int kDim>
__device__ void update_softmax(Accumulator<kRows, kKeys>& scores, float scale, Softmax (&running)[kRows / 8],
                               Accumulator<kRows, kDim>& sums) {
  float largest[kRows / 8];
  bool rose = false;
#pragma unroll
  for (int r = 0; r < kRows / 8; ++r) {
    float own = scores(r, 0);
#pragma unroll
    for (int c = 1; c < kKeys / 4; ++c) own = fmaxf(own, scores(r, c));
    largest[r] = fmaxf(running[r].largest, warp_reduce(own, Max{}, 4) * scale);
    rose |= largest[r] > running[r].largest;
  }
  if (__any_sync(kWholeWarp, rose)) {  // Seldom, deep in a long context.
#pragma unroll
    for (int r = 0; r < kRows / 8; ++r) {
      const float fade = fast_exp2(running[r].largest - largest[r]);
      running[r] = {largest[r], running[r].total * fade};
      sums.scale_row(r, fade);
    }
  }
#pragma unroll
  for (int r = 0; r < kRows / 8; ++r) {
    float total = 0;
#pragma unroll
    for (int c = 0; c < kKeys / 4; ++c) {
      scores(r, c) = fast_exp2(fmaf(scores(r, c), scale, -running[r].largest));
      total += scores(r, c);
    }
    running[r].total += total;
  }
}

template <int kRows, int kDim>
__device__ void store_split(const FlashArgs& args, const Schedule& schedule, const BlockRows<kWarps * kRows>& rows,
                            int first, const Softmax (&running)[kRows / 8], const Accumulator<kRows, kDim>& sums) {
#pragma unroll
  for (int r = 0; r < kRows / 8; ++r) {
    const int row = first + sums.row(r);
    if (row >= rows.count()) break;
    const std::int64_t part = rows.out_row(row) * schedule.splits.value + rows.split();
    if (sums.column(0) == 0) schedule.softmaxes[part] = running[r];
    float* to = schedule.parts + part * args.head_dim + sums.column(0);
#pragma unroll
    for (int c = 0; c < kDim / 4; c += 2) {
      if (4 * c < args.head_dim) *reinterpret_cast<float2*>(to + 4 * c) = {sums(r, c), sums(r, c + 1)};
    }
  }
}

template <class T, int kRows, int kDim>
__device__ void store_output(const FlashArgs& args, const BlockRows<kWarps * kRows>& rows, int first,
                             const Softmax (&running)[kRows / 8], Accumulator<kRows, kDim>& sums,
                             Tile<T, kDim> staging) {
#pragma unroll
  for (int r = 0; r < kRows / 8; ++r) {
    sums.scale_row(r, __fdividef(1, running[r].total));
    const int row = first + sums.row(r);
    if (args.log_sum_exp && sums.column(0) == 0 && row < rows.count()) {
      args.log_sum_exp[rows.in_log_sum_exp(row)] = running[r].log_sum_exp();
    }
  }
  staging.store(sums, rows.count() - first, args.head_dim,
                [&](int row) { return static_cast<T*>(args.out) + rows.out_row(first + row) * args.head_dim; });
}

template <class S, class T>
__device__ auto warp_queries(Tile<T, S::kDim> tile) {
  if constexpr (S::kHoldsQueries) {
    cp_async_wait();
    __syncthreads();
    return HeldRows<S::kDim>(tile);
  } else {
    return tile;
  }
}

// The launch is frozen in a CUDA graph while the context grows, so the kernel shares out the
// keys, and a split may get none.
template <class T, class S>
__global__ void __launch_bounds__(kThreads, S::kBlocksPerSm)
    flash_attention_forward([[maybe_unused]] const FlashArgs args, [[maybe_unused]] const Schedule schedule) {
  if constexpr (is_compiled<T>()) {
    constexpr int kKeys = S::kKeys, kWarpRows = S::kRows / kWarps;
    const Tile<T, S::kDim> keys{dynamic_shared<T>()}, values = keys.from(kKeys);
    const Tile<T, S::kDim> queries = values.from(S::kHoldsQueries ? 0 : kKeys);
    const BlockRows<S::kRows> rows(args, schedule);
    const int first_row = warp_id() * kWarpRows, visible = rows.visible_keys(S::kRows - 1);
    const int first_key = max(rows.visible_keys(0) - args.window, 0) / kKeys * kKeys;
    const int share = (schedule.splits.quotient((visible - first_key - 1) / kKeys) + 1) * kKeys;
    const int begin = first_key + rows.split() * share, end = min(begin + share, visible);
    const int unmasked_end = rows.visible_keys(first_row);
    const int warp_end = first_row < rows.count() ? rows.visible_keys(first_row + kWarpRows - 1) : 0;

    const auto load = [&](Tile<T, S::kDim> tile, const void* cache, int key) {
      const T* first =
          static_cast<const T*>(cache) + rows.in_caches() + std::int64_t{key % args.ring} * args.key_stride;
      tile.template load_async<kKeys>(end - key, args.head_dim, first, args.key_stride);
      cp_async_commit();
    };
    queries.template load_async<S::kRows>(rows.count(), args.head_dim, [&](int row, int column) {
      return static_cast<const T*>(args.q) + rows.in_q(row) + column;
    });
    load(keys, args.k, begin);
    const auto own_queries = warp_queries<S>(queries.from(first_row));

    Accumulator<kWarpRows, S::kDim> sums;
    Softmax running[kWarpRows / 8];
    if (args.sinks && rows.split() == 0) {  // Of the four lanes that share a row, one counts it.
#pragma unroll
      for (int r = 0; r < kWarpRows / 8; ++r) {
        running[r] = {kLog2E * args.sinks[rows.head(first_row + sums.row(r))], sums.column(0) == 0 ? 1.0F : 0.0F};
      }
    }
#pragma unroll 1
    for (int key = begin; key < end; key += kKeys) {
      cp_async_wait();
      __syncthreads();
      load(values, args.v, key);
      Accumulator<kWarpRows, kKeys> scores;
      if (key < warp_end) multiply_transposed(scores, own_queries, keys);
      cp_async_wait();
      __syncthreads();
      if (key + kKeys < end) load(keys, args.k, key + kKeys);
      if (key >= warp_end) continue;
      if (key + kKeys > unmasked_end || key < warp_end - args.window) {
#pragma unroll
        for (int r = 0; r < kWarpRows / 8; ++r) {
          const int first_masked = rows.visible_keys(first_row + scores.row(r)) - key;
          scores.mask_row(r, first_masked);
          scores.mask_row_before(r, first_masked - args.window);
        }
      }
      update_softmax(scores, schedule.scale, running, sums);
      multiply(sums, scores, values);
    }
    cp_async_wait();
    __syncthreads();

    if (first_row >= rows.count()) return;
#pragma unroll
    for (Softmax& row : running) row.total = warp_reduce(row.total, Sum{}, 4);
    if (schedule.splits.value > 1) return store_split(args, schedule, rows, first_row, running, sums);
    store_output(args, rows, first_row, running, sums, queries.from(first_row));
  }
}

// Threads: a warp has 32 columns of one row of the output, and each eight of its lanes every fourth split.
__global__ void __launch_bounds__(kThreads) flash_attention_combine(const FlashArgs args, const Schedule schedule) {
  const int splits = schedule.splits.value;
  const int lane = static_cast<int>(lane_id()), column = static_cast<int>(blockIdx.y) * kWarpSize + lane % 8 * 4;
  const int row = static_cast<int>(blockIdx.x) * kWarps + warp_id();
  if (row >= args.sequences * args.queries * args.heads) return;
  const Softmax* softmaxes = schedule.softmaxes + std::int64_t{row} * splits;
  static_assert(kMostFlashSplits == 2 * kWarpSize);
  const Softmax low = lane < splits ? softmaxes[lane] : Softmax{};
  const Softmax high = lane + kWarpSize < splits ? softmaxes[lane + kWarpSize] : Softmax{};
  Softmax all{warp_reduce(fmaxf(low.largest, high.largest), Max{})};
  const auto fade = [&](const Softmax& part) { return fast_exp2(part.largest - all.largest); };
  all.total = warp_reduce(low.total * fade(low) + high.total * fade(high));

  float sums[4] = {};
#pragma unroll 4
  for (int split = lane / 8; split < (column < args.head_dim ? splits : 0); split += 4) {
    const float* from = schedule.parts + (std::int64_t{row} * splits + split) * args.head_dim + column;
    const Pack<float> part = *reinterpret_cast<const Pack<float>*>(from);
    const float weight = fade(softmaxes[split]);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = fmaf(weight, part.item[i], sums[i]);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] += __shfl_xor_sync(kWholeWarp, sums[i], 8);
    sums[i] += __shfl_xor_sync(kWholeWarp, sums[i], 16);
    if (lane / 8 != i || column >= args.head_dim) continue;
    store_real({args.out, args.type}, std::int64_t{row} * args.head_dim + column + i, __fdividef(sums[i], all.total));
  }
  if (!args.log_sum_exp || column != 0 || lane != 0) return;
  const int token = row / args.heads, head = token / args.queries * args.heads + row % args.heads;
  args.log_sum_exp[std::int64_t{head} * args.queries + token % args.queries] = all.log_sum_exp();
}

std::int64_t out_rows(const FlashArgs& args) { return std::int64_t{args.sequences} * args.queries * args.heads; }

}  // namespace

std::vector<FlashTile> flash_tiles(DType type, std::int64_t head_dim, int compute_capability) {
  std::vector<FlashTile> tiles;
  if (!is_supported(type, head_dim, compute_capability)) return tiles;
  for_each_shape(head_dim, [&](auto shape) { tiles.push_back({shape.kRows, shape.kKeys}); });
  return tiles;
}

std::int64_t flash_workspace_bytes(const FlashArgs& args, int splits) {
  return splits > 1 ? out_rows(args) * splits * (args.head_dim * sizeof(float) + sizeof(Softmax)) : 0;
}

void flash_attention(const Queue& queue, const FlashArgs& args, FlashTile tile, int splits, void* workspace) {
  Schedule schedule{Divisor(args.heads / args.kv_heads), Divisor(splits),
                    args.scale != 0 ? kLog2E * args.scale : kLog2E / sqrtf(static_cast<float>(args.head_dim))};
  const int tiles = (args.queries * schedule.group.value + tile.rows - 1) / tile.rows;
  if (splits > 1) {
    schedule.parts = static_cast<float*>(workspace);
    schedule.softmaxes = reinterpret_cast<Softmax*>(schedule.parts + out_rows(args) * splits * args.head_dim);
  }
  for_each_shape(args.head_dim, [&](auto shape) {
    using S = decltype(shape);
    if (S::kRows != tile.rows || S::kKeys != tile.keys) return;
    launch(args.type == DType::f16 ? flash_attention_forward<__half, S> : flash_attention_forward<__nv_bfloat16, S>,
           dim3(args.kv_heads * splits, tiles, args.sequences), kThreads, S::kSharedBytes, queue, args, schedule);
  });
  if (splits == 1) return;
  const dim3 grid((out_rows(args) + kWarps - 1) / kWarps, (args.head_dim + kWarpSize - 1) / kWarpSize);
  launch(flash_attention_combine, grid, kThreads, 0, queue, args, schedule);
}

}  // namespace gpubench::kernels
