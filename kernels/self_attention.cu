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

// Threads: the same word of every part, with the slice's heads along the grid's y.
template <class Word, bool kStaging>
__global__ void copy_heads(const HeadSlice slice, const StagedHeads heads, int width) {
  const int word = static_cast<int>(grid_thread()), token = word / width;
  if (token >= (kStaging ? slice.padded_tokens : slice.tokens)) return;
  const std::int64_t head = slice.first + std::int64_t{blockIdx.y} * slice.step;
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
    softmax_rows(const HeadSlice slice, ScoreMatrices scores, ScoreMatrices probabilities) {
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
  const float inverse = 1 / warp_reduce(total);
  visit([&](int key, Floats<kKeys> values) {
#pragma unroll
    for (float& value : values.item) value = weight(value) * inverse;
    RawKeys<T>::store(warp_row_in<T>(slice, probabilities) + key, values);
  });
}

template <class T>
struct WeightedKeys {
  RawKeys<T> weights, gradients;
};

// Computes: d_score = p * (d_p - the sum over the row of p * d_p).
// Bytes:    the probabilities once, and the gradients both ways.
template <class T>
__global__ void __launch_bounds__(kThreads)
    softmax_gradient(const HeadSlice slice, ScoreMatrices probabilities, ScoreMatrices gradients) {
  if (warp_query() >= slice.tokens) return;
  const T* weights = warp_row_in<T>(slice, probabilities);
  T* changed = warp_row_in<T>(slice, gradients);
  const auto row = warp_row<kKeys, kFewRounds>(slice.tokens, [weights, changed](int key) {
    return WeightedKeys<T>{RawKeys<T>::at(weights + key), RawKeys<T>::at(changed + key)};
  });
  const auto visit = [&](const auto& use) {
    row.visit([&](int key, const WeightedKeys<T>& raw) {
      use(key, raw.weights.widen(slice.tokens - key, 0), raw.gradients.widen(slice.tokens - key, 0));
    });
  };

  float mean = 0;
  visit([&](int, const Floats<kKeys>& p, const Floats<kKeys>& d) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) mean += p[i] * d[i];
  });
  mean = warp_reduce(mean);
  visit([&](int key, const Floats<kKeys>& p, Floats<kKeys> d) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) d[i] = p[i] * (d[i] - mean);
    RawKeys<T>::store(changed + key, d);
  });
}

dim3 query_grid(const HeadSlice& slice) { return dim3((slice.tokens + kWarps - 1) / kWarps, slice.count); }

}  // namespace

void stage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads) {
  launch_copy<true>(queue, slice, heads);
}

void unstage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads) {
  launch_copy<false>(queue, slice, heads);
}

void softmax(const Queue& queue, const HeadSlice& slice, ScoreMatrices scores, ScoreMatrices probabilities) {
  with_real_type(slice.type, [&](auto zero) {
    using T = decltype(zero);
    const bool few = slice.tokens <= kFewRounds * kWarpSize * kKeys;
    launch(few ? softmax_rows<T, kFewRounds> : softmax_rows<T, kManyRounds>, query_grid(slice), kThreads, 0, queue,
           slice, scores, probabilities);
  });
}

void softmax_backward(const Queue& queue, const HeadSlice& slice, ScoreMatrices probabilities,
                      ScoreMatrices gradients) {
  with_real_type(slice.type, [&](auto zero) {
    launch(softmax_gradient<decltype(zero)>, query_grid(slice), kThreads, 0, queue, slice, probabilities, gradients);
  });
}

}  // namespace gpubench::kernels
