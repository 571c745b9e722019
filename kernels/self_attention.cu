#include <cfloat>

#include "kernels/attention.hpp"
#include "kernels/launch.cuh"
#include "kernels/raw_pack.cuh"
#include "kernels/self_attention.hpp"
#include "kernels/warp_row.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256, kWarps = kThreads / kWarpSize;
// A lane takes 8 keys at a time, which the padding makes whole. ViT's 197 keys need one round, and Whisper's 1500 six.
constexpr int kKeys = 8, kFewRounds = 1, kManyRounds = 6;

__device__ std::int64_t block_head(const HeadSlice& slice) {
  return slice.first + std::int64_t{blockIdx.y} * slice.step;
}

// Threads: the same word of every part, with the slice's heads along the grid's y.
template <class Word, bool kStaging>
__global__ void copy_heads(const HeadSlice slice, const StagedHeads heads, int width) {
  const int word = static_cast<int>(grid_thread()), token = word / width;
  if (token >= (kStaging ? slice.padded_tokens : slice.tokens)) return;
  const std::int64_t head = block_head(slice);
  const std::int64_t row = head / slice.heads * slice.tokens + token,
                     column = head % slice.heads * width + word % width;
  const auto address = [&](const StagedHeads::Part& part, bool staged) {
    if (!staged) return reinterpret_cast<Word*>(part.packed + row * part.row_bytes) + column;
    return reinterpret_cast<Word*>(part.staged) + std::int64_t{blockIdx.y} * slice.padded_tokens * width + word;
  };
  Word words[StagedHeads::kMaxParts] = {};
#pragma unroll
  for (int i = 0; i < StagedHeads::kMaxParts; ++i) {
    if (i < heads.count && token < slice.tokens) words[i] = *address(heads.parts[i], !kStaging);
  }
#pragma unroll
  for (int i = 0; i < StagedHeads::kMaxParts; ++i) {
    if (i < heads.count) __stwb(address(heads.parts[i], kStaging), words[i]);
  }
}

template <bool kStaging>
void launch_copy(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads) {
  const int head_bytes = slice.head_dim * size_of(slice.type);
  const auto in_words_of = [&](auto word) {
    const int width = head_bytes / static_cast<int>(sizeof word);
    const dim3 grid((slice.padded_tokens * width + kThreads - 1) / kThreads, slice.count);
    launch(copy_heads<decltype(word), kStaging>, grid, kThreads, 0, queue, slice, heads, width);
  };
  if (head_bytes % sizeof(uint4) == 0) return in_words_of(uint4{});
  in_words_of(std::uint16_t{});
}

// A lane's keys, as the one or two packs that hold them.
template <class T>
struct RawKeys {
  static constexpr int kEach = Pack<T>::kSize;
  RawPack<T, kEach> packs[kKeys / kEach];

  __device__ static RawKeys at(const T* from) {
    RawKeys raw;
#pragma unroll
    for (int i = 0; i < kKeys / kEach; ++i) raw.packs[i].load(from + i * kEach);
    return raw;
  }

  // Those beyond the `left` that remain in the row are `padding`.
  __device__ Floats<kKeys> widen(int left, float padding) const {
    Floats<kKeys> values;
#pragma unroll
    for (int i = 0; i < kKeys; ++i) values[i] = i < left ? packs[i / kEach].widen()[i % kEach] : padding;
    return values;
  }

  __device__ static void store(T* to, const Floats<kKeys>& values) {
#pragma unroll
    for (int first = 0; first < kKeys; first += kEach) {
      Floats<kEach> some;
#pragma unroll
      for (int i = 0; i < kEach; ++i) some[i] = values[first + i];
      store_rounded(to + first, some);
    }
  }
};

// A warp has one query, with the slice's heads along the grid's y.
__device__ int warp_query() { return static_cast<int>(blockIdx.x * kWarps + threadIdx.x / kWarpSize); }

template <class T>
__device__ T* warp_row_in(const HeadSlice& slice, ScoreMatrices matrices) {
  return static_cast<T*>(matrices.data) + blockIdx.y * matrices.stride +
         std::int64_t{warp_query()} * slice.padded_tokens;
}

// Bytes: the scores and the probabilities, once each.
template <class T, int kRounds>
__global__ void __launch_bounds__(kThreads)
    softmax_rows(const HeadSlice slice, ScoreMatrices scores, ScoreMatrices probabilities, float* log_sum_exp) {
  if (warp_query() >= slice.tokens) return;
  const float* from = warp_row_in<float>(slice, scores);
  const auto row = warp_row<kKeys, kRounds>(slice.tokens, [from](int key) { return RawKeys<float>::at(from + key); });
  const auto visit = [&](const auto& use) {
    row.visit([&](int key, const RawKeys<float>& raw) { use(key, raw.widen(slice.tokens - key, -INFINITY)); });
  };

  float largest = -FLT_MAX, total = 0;
  visit([&](int, const Floats<kKeys>& values) {
#pragma unroll
    for (const float value : values.item) largest = fmaxf(largest, value);
  });
  largest = warp_reduce(largest, Max{});
  const auto weight = [&](float score) { return exp2f((score - largest) * kLog2E); };
  visit([&](int, const Floats<kKeys>& values) {
#pragma unroll
    for (const float value : values.item) total += weight(value);
  });
  total = warp_reduce(total);
  if (log_sum_exp && threadIdx.x % kWarpSize == 0) {
    log_sum_exp[block_head(slice) * slice.tokens + warp_query()] = largest + logf(total);
  }
  const float inverse = 1 / total;
  visit([&](int key, Floats<kKeys> values) {
#pragma unroll
    for (float& value : values.item) value = weight(value) * inverse;
    RawKeys<T>::store(warp_row_in<T>(slice, probabilities) + key, values);
  });
}

// Computes: p = exp(score - log_sum_exp), and d_score = p * (d_p - d_out . out).
// Bytes:    the scores and the probabilities once, and the gradients both ways.
template <class T>
__global__ void __launch_bounds__(kThreads) softmax_gradient(const HeadSlice slice, const SoftmaxBackwardArgs args) {
  if (warp_query() >= slice.tokens) return;
  const int lane = static_cast<int>(threadIdx.x % kWarpSize);
  const std::int64_t head = block_head(slice), row = head / slice.heads * slice.tokens + warp_query();
  const std::int64_t first = (row * slice.heads + head % slice.heads) * slice.head_dim;
  const T *out = static_cast<const T*>(args.out) + first, *d_out = static_cast<const T*>(args.d_out) + first;
  const float log_sum_exp = args.log_sum_exp[head * slice.tokens + warp_query()];
  float delta = 0;
  for (int d = lane; d < slice.head_dim; d += kWarpSize) delta = fmaf(to_float(out[d]), to_float(d_out[d]), delta);
  delta = warp_reduce(delta);

  const float* scores = warp_row_in<float>(slice, args.scores);
  T* gradients = warp_row_in<T>(slice, args.gradients);
  for (int key = lane * kKeys; key < slice.tokens; key += kWarpSize * kKeys) {
    Floats<kKeys> p = RawKeys<float>::at(scores + key).widen(slice.tokens - key, -INFINITY);
    Floats<kKeys> d = RawKeys<T>::at(gradients + key).widen(slice.tokens - key, 0);
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      p[i] = exp2f((p[i] - log_sum_exp) * kLog2E);
      d[i] = p[i] * (d[i] - delta);
    }
    RawKeys<T>::store(warp_row_in<T>(slice, args.probabilities) + key, p);
    RawKeys<T>::store(gradients + key, d);
  }
}

dim3 query_grid(const HeadSlice& slice) { return dim3((slice.tokens + kWarps - 1) / kWarps, slice.count); }

}  // namespace

void stage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads) {
  launch_copy<true>(queue, slice, heads);
}

void unstage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads) {
  launch_copy<false>(queue, slice, heads);
}

void softmax(const Queue& queue, const HeadSlice& slice, ScoreMatrices scores, ScoreMatrices probabilities,
             float* log_sum_exp) {
  with_real_type(slice.type, [&](auto zero) {
    using T = decltype(zero);
    const bool few = slice.tokens <= kFewRounds * kWarpSize * kKeys;
    launch(few ? softmax_rows<T, kFewRounds> : softmax_rows<T, kManyRounds>, query_grid(slice), kThreads, 0, queue,
           slice, scores, probabilities, log_sum_exp);
  });
}

void softmax_backward(const Queue& queue, const HeadSlice& slice, const SoftmaxBackwardArgs& args) {
  with_real_type(slice.type, [&](auto zero) {
    launch(softmax_gradient<decltype(zero)>, query_grid(slice), kThreads, 0, queue, slice, args);
  });
}

}  // namespace gpubench::kernels
