// Computes: with p = exp(score - log_sum_exp) and d_score = p * (d_out . v - d_out . out), the gradients
//           d_q = scale * d_score k, d_k = scale * d_score^T q and d_v = p^T d_out. Heads are padded to 64, 128 or 256.
// Bytes:    in each of two launches, a block's own rows once, and its head's other two operands once for each block.
// Threads:  in the first launch a block owns a tile of queries, and passes the keys by them. In the second it owns a
//           tile of keys, and has the same matrices transposed. Both work out the scores, which makes seven products
//           where five would do, but each sum has one owner: there are no atomics. Each warp has 16 or 32 rows.
#include "kernels/attention.hpp"
#include "kernels/flash_attention.hpp"
#include "kernels/flash_tiles.cuh"
#include "kernels/launch.cuh"

namespace gpubench::kernels {
namespace {

using namespace flash;

constexpr int kMostRows = 128;

// The first launch leaves these for the second. As they start, they give a query of the padding no weight.
struct alignas(8) QueryTerms {
  float log_sum_exp = INFINITY;  // In units of log 2.
  float delta = 0;               // d_out . out
};

template <int Dim, int Rows, int Step>
struct Shape {
  static constexpr int kDim = Dim, kRows = Rows;
  static constexpr int kStep = Step;  // Of the rows that pass by, in two buffers.
  static constexpr int kTileRows = 2 * (kRows + 2 * kStep);
  static constexpr int kSharedBytes = kTileRows * kDim * 2 + 2 * kStep * sizeof(QueryTerms);
  // The registers hold this much of both d_k and d_v. The grid's y counts such pieces.
  static constexpr int kKeyColumns = kDim < 128 ? kDim : 128;
};

template <class Visit>
void for_each_shape(std::int64_t head_dim, const Visit& visit) {
  if (head_dim > 128) return visit(Shape<256, 64, 16>{});
  if (head_dim > 64) return visit(Shape<128, 64, 16>{});
  visit(Shape<64, kMostRows, 32>{});
  visit(Shape<64, 64, 32>{});
}

struct Schedule {
  int tiles, padded_tokens;
  float scale;
  QueryTerms* terms;  // [sequences, heads, padded_tokens]
};

// A head's columns of one of the op's tensors, or of a third of one.
template <class T>
struct HeadRows {
  T* first;
  int stride;

  __device__ HeadRows from(int token) const { return {first + std::int64_t{token} * stride, stride}; }
  __device__ T* operator()(int row) const { return first + row * stride; }
};

template <class T>
__device__ HeadRows<T> head_rows(const FlashBackwardArgs& args, T* tensor, int head, int part, int parts) {
  const int width = args.heads * args.head_dim;
  const HeadRows<T> rows{tensor + part * width + head % args.heads * args.head_dim, parts * width};
  return rows.from(head / args.heads * args.tokens);
}

// Four neighbouring lanes call with the same query.
template <class T, int kDim>
__device__ QueryTerms terms_of(const FlashBackwardArgs& args, int head, int query) {
  const T* out = head_rows(args, static_cast<const T*>(args.out), head, 0, 1).from(query).first;
  const T* d_out = head_rows(args, static_cast<const T*>(args.d_out), head, 0, 1).from(query).first;
  QueryTerms terms;
#pragma unroll
  for (int first = 0; first < kDim; first += 4 * kChunk) {
    const int column = first + static_cast<int>(lane_id() % 4) * kChunk;
    RawPack<T, kChunk> a, b;
    if (query < args.tokens && column < args.head_dim) {
      a.load(out + column);
      b.load(d_out + column);
    }
    const Floats<kChunk> values = a.widen(), gradients = b.widen();
#pragma unroll
    for (int i = 0; i < kChunk; ++i) terms.delta = fmaf(values[i], gradients[i], terms.delta);
  }
  terms.delta = warp_reduce(terms.delta, Sum{}, 4);
  if (query < args.tokens) terms.log_sum_exp = args.log_sum_exp[std::int64_t{head} * args.tokens + query] * kLog2E;
  return terms;
}

// Two operands of the same tokens: q with d_out, or k with v. Those of the scores come first.
template <class Operand>
struct Pair {
  Operand first, second;
};

template <int kRows, class T, int kDim>
__device__ void load_pair(const FlashBackwardArgs& args, Tile<T, kDim> tile, const Pair<HeadRows<const T>>& pair,
                          int token) {
  const auto load = [&](Tile<T, kDim> to, HeadRows<const T> rows) {
    to.template load_async<kRows>(args.tokens - token, args.head_dim, rows.from(token).first, rows.stride);
  };
  load(tile, pair.first);
  load(tile.from(kRows), pair.second);
}

// The grid's x is [sequences, heads, tiles]. The scale comes last, so that small gradients keep their bits in fp16.
template <class T, class S, bool kOwnsKeys>
__global__ void __launch_bounds__(kThreads, 2)
    flash_attention_gradients([[maybe_unused]] const FlashBackwardArgs args, [[maybe_unused]] const Schedule schedule) {
  if constexpr (is_compiled<T>()) {
    constexpr int kRows = S::kRows / kWarps, kStep = S::kStep, kColumns = kOwnsKeys ? S::kKeyColumns : S::kDim;
    const int head = static_cast<int>(blockIdx.x / schedule.tiles);
    const int block_token = static_cast<int>(blockIdx.x % schedule.tiles) * S::kRows;
    const int first_row = warp_id() * kRows, warp_token = block_token + first_row;
    const int first_column = kColumns < S::kDim ? static_cast<int>(blockIdx.y) * kColumns : 0;
    const auto third = [&](int part) { return head_rows(args, static_cast<const T*>(args.qkv), head, part, 3); };
    const Pair<HeadRows<const T>> of_queries{third(0), head_rows(args, static_cast<const T*>(args.d_out), head, 0, 1)};
    const Pair<HeadRows<const T>> of_keys{third(1), third(2)}, passing = kOwnsKeys ? of_queries : of_keys;
    const Tile<T, S::kDim> shared{dynamic_shared<T>()};
    const Pair<Tile<T, S::kDim>> own{shared.from(first_row), shared.from(S::kRows + first_row)};
    const auto buffer = [&](unsigned token) { return shared.from(2 * S::kRows + token / kStep % 2 * 2 * kStep); };
    const auto staged_terms = [&](unsigned token) {
      return reinterpret_cast<QueryTerms*>(shared.from(S::kTileRows).data) + token % (2 * kStep);
    };
    QueryTerms* head_terms = schedule.terms + std::int64_t{head} * schedule.padded_tokens;
    const auto load_step = [&](int token) {
      load_pair<kStep>(args, buffer(token), passing, token);
      const int two = 2 * static_cast<int>(threadIdx.x);
      if (kOwnsKeys && two < kStep) cp_async(staged_terms(token) + two, head_terms + token + two);
      cp_async_commit();
    };
    load_pair<S::kRows>(args, shared, kOwnsKeys ? of_keys : of_queries, block_token);
    load_step(0);

    constexpr int kAtOnce = kOwnsKeys && kRows > 16 ? 16 : kStep;  // The registers have room for no more scores.
    using Scores = Accumulator<kRows, kAtOnce>;
    [[maybe_unused]] QueryTerms terms[Scores::kLaneRows];
    if constexpr (!kOwnsKeys) {
#pragma unroll
      for (int r = 0; r < Scores::kLaneRows; ++r) {
        terms[r] = terms_of<T, S::kDim>(args, head, warp_token + Scores::row(r));
        if (Scores::column(0) == 0) head_terms[warp_token + Scores::row(r)] = terms[r];
      }
    }

    Accumulator<kRows, kColumns> d_first;  // d_q or d_k.
    [[maybe_unused]] Accumulator<kRows, kColumns> d_values;
#pragma unroll 1
    for (int token = 0; token < args.tokens; token += kAtOnce) {
      const int in_step = kAtOnce < kStep ? token & (kStep - 1) : 0;
      if (in_step == 0) {
        cp_async_wait();
        __syncthreads();
        if (token + kStep < args.tokens) load_step(token + kStep);
      }
      if (warp_token >= args.tokens) continue;
      const Pair<Tile<T, S::kDim>> other{buffer(token).from(in_step), buffer(token).from(kStep + in_step)};
      Scores weights, gradients;
      multiply_transposed(weights, own.first, other.first);
      if (!kOwnsKeys && token + kStep > args.tokens) {
#pragma unroll
        for (int r = 0; r < Scores::kLaneRows; ++r) weights.mask_row(r, args.tokens - token);
      }
      multiply_transposed(gradients, own.second, other.second);
#pragma unroll
      for (int i = 0; i < Scores::kLaneRows * Scores::kLaneColumns; ++i) {
        const int r = i % Scores::kLaneRows, c = i / Scores::kLaneRows;
        const QueryTerms query = kOwnsKeys ? staged_terms(token)[Scores::column(c)] : terms[r];
        weights(r, c) = fast_exp2(fmaf(weights(r, c), schedule.scale * kLog2E, -query.log_sum_exp));
        gradients(r, c) = weights(r, c) * (gradients(r, c) - query.delta);
      }
      if constexpr (kOwnsKeys) multiply(d_values, weights, other.second.from(0, first_column));
      multiply(d_first, gradients, other.first.from(0, first_column));
    }

    if (warp_token >= args.tokens) return;
    const auto store = [&](Tile<T, S::kDim> staging, const Accumulator<kRows, kColumns>& sums, int part) {
      staging.store(sums, args.tokens - warp_token, args.head_dim - first_column,
                    head_rows(args, static_cast<T*>(args.d_qkv) + first_column, head, part, 3).from(warp_token));
    };
#pragma unroll
    for (int r = 0; r < Scores::kLaneRows; ++r) d_first.scale_row(r, schedule.scale);
    __syncwarp();  // The warp has read its own rows for the last time.
    store(own.first, d_first, kOwnsKeys ? 1 : 0);
    if constexpr (kOwnsKeys) store(own.second, d_values, 2);
  }
}

int padded_tokens(const FlashBackwardArgs& args) { return (args.tokens + kMostRows - 1) / kMostRows * kMostRows; }

template <class T, class S>
void launch_both(const Queue& queue, const FlashBackwardArgs& args, void* workspace) {
  const Schedule schedule{(args.tokens + S::kRows - 1) / S::kRows, padded_tokens(args),
                          1 / sqrtf(static_cast<float>(args.head_dim)), static_cast<QueryTerms*>(workspace)};
  const unsigned blocks = args.sequences * args.heads * schedule.tiles;
  launch(flash_attention_gradients<T, S, false>, blocks, kThreads, S::kSharedBytes, queue, args, schedule);
  launch(flash_attention_gradients<T, S, true>, dim3(blocks, S::kDim / S::kKeyColumns), kThreads, S::kSharedBytes,
         queue, args, schedule);
}

}  // namespace

std::vector<int> flash_backward_rows(DType type, std::int64_t head_dim, int compute_capability) {
  std::vector<int> rows;
  if (!is_supported(type, head_dim, compute_capability)) return rows;
  for_each_shape(head_dim, [&](auto shape) {
    if (shape.kSharedBytes <= (compute_capability < 80 ? 64 : 99) << 10) rows.push_back(int{shape.kRows});
  });
  return rows;
}

std::int64_t flash_backward_workspace_bytes(const FlashBackwardArgs& args) {
  return std::int64_t{args.sequences} * args.heads * padded_tokens(args) * sizeof(QueryTerms);
}

void flash_attention_backward(const Queue& queue, const FlashBackwardArgs& args, int rows, void* workspace) {
  for_each_shape(args.head_dim, [&](auto shape) {
    using S = decltype(shape);
    if (S::kRows != rows) return;
    if (args.type == DType::f16) return launch_both<__half, S>(queue, args, workspace);
    launch_both<__nv_bfloat16, S>(queue, args, workspace);
  });
}

}  // namespace gpubench::kernels
