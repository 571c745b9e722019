// Computes: softmax(scale * q . k) . v over the cache rows that each query may see, in fp32.
// Bytes:    those rows of both caches, once for each bundle of heads.
// Threads:  a team of lanes holds one key at a time, eight dimensions to a lane, and keeps a running softmax over
//           its share of the keys. The teams' parts are merged in shared memory. If several blocks shared the keys,
//           the last to finish merges theirs the same way, in a fixed order: no second launch, and nobody waits.
#include <cfloat>

#include "kernels/array.cuh"
#include "kernels/attention.hpp"
#include "kernels/last_block.cuh"
#include "kernels/launch.cuh"
#include "kernels/quantize.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;

// A part is a weighted sum of values, followed by the largest score and the sum of the weights.
constexpr int kPartExtra = 2;

struct Running {
  Vec8 sum = {};
  float largest = -FLT_MAX, weight = 0;
};

struct Bundle {
  std::int64_t first_value;  // In q and out.
  std::int64_t cache;        // The row at which its KV head starts.
  int first_head, heads;
  int first_key, keys;  // In a ring they may wrap round.
};

template <int Heads>
__device__ Bundle bundle_at(const AttentionArgs& args, unsigned index) {
  const unsigned group = args.heads / args.kv_heads, per_group = (group + Heads - 1) / Heads;
  const unsigned in_group = index % per_group * Heads, kv_head = index / per_group % args.kv_heads;
  const unsigned row = index / per_group / args.kv_heads, sequence = row / args.queries;
  const int first_head = static_cast<int>(kv_head * group + in_group);
  const int end = args.positions ? args.positions[sequence] + static_cast<int>(row % args.queries) + 1 : args.capacity;
  const int keys = min(end, args.window);
  return {(std::int64_t{row} * args.heads + first_head) * args.head_dim,
          (std::int64_t{sequence} * args.kv_heads + kv_head) * args.capacity,
          first_head,
          min(Heads, static_cast<int>(group - in_group)),
          (end - keys) % args.capacity,
          keys};
}

// Eight dimensions, or the `left` that remain of a head whose size does not divide by 8. It always divides by 2.
template <DType Type, bool Aligned>
__device__ RawVec8 fetch_dimensions(void* data, std::int64_t row, int head_dim, int dimension) {
  if (Type == DType::q8_0) return fetch_q8_0(data, row, head_dim, dimension);
  const std::int64_t index = row * head_dim + dimension;
  const int left = head_dim - dimension;
  if (Aligned) return fetch_vec8({data, Type}, index);
  constexpr int kPerWord = 4 / size_of(Type);
  const std::uint32_t* words = static_cast<const std::uint32_t*>(data) + index / kPerWord;
  const auto word = [&](int i) { return i * kPerWord < min(left, kVec8) ? __ldg(words + i) : 0; };
  return {{word(0), word(1), word(2), word(3)}, {word(4), word(5), word(6), word(7)}};
}

template <DType Type>
__device__ Vec8 widen_cached(const RawVec8& raw) {
  return Type == DType::q8_0 ? widen_q8_0(raw) : widen(raw, Type);
}

template <int Keys>
struct KeyBatch {
  RawVec8 k[Keys], v[Keys];
};

// Keys first, first + stride, ... Those from `end` on, and dimensions past the head's, stay zero.
template <DType Type, bool Aligned, int Keys>
__device__ void fetch_keys(const AttentionArgs& args, std::int64_t cache, int dimension, int first, int stride, int end,
                           KeyBatch<Keys>& batch) {
#pragma unroll
  for (int i = 0; i < Keys; ++i) {
    const int key = first + i * stride;
    if (key >= end || dimension >= args.head_dim) continue;
    const std::int64_t row = cache + (key < args.capacity ? key : key - args.capacity);
    batch.k[i] = fetch_dimensions<Type, Aligned>(args.k_cache.data, row, args.head_dim, dimension);
    batch.v[i] = fetch_dimensions<Type, Aligned>(args.v_cache.data, row, args.head_dim, dimension);
  }
}

// Turns the partial products of each lane into the team's scores.
template <int Heads, int Keys>
__device__ void sum_over_team(float (&scores)[Heads][Keys], int lanes) {
#pragma unroll 1
  for (int flip = lanes / 2; flip > 0; flip /= 2) {
#pragma unroll
    for (int i = 0; i < Heads * Keys; ++i) {
      float& score = scores[i / Keys][i % Keys];
      score += __shfl_xor_sync(kWholeWarp, score, flip);
    }
  }
}

template <DType Type, int Keys>
__device__ void absorb(Running& running, const float (&scores)[Keys], const KeyBatch<Keys>& batch) {
  float largest = running.largest;
#pragma unroll
  for (const float score : scores) largest = fmaxf(largest, score);
  const float fade = exp2f(running.largest - largest);
  running.largest = largest;
  running.weight *= fade;
#pragma unroll
  for (float& sum : running.sum.item) sum *= fade;
#pragma unroll
  for (int i = 0; i < Keys; ++i) {
    const float weight = exp2f(scores[i] - largest);
    const Vec8 value = widen_cached<Type>(batch.v[i]);
    running.weight += weight;
#pragma unroll
    for (int d = 0; d < kVec8; ++d) running.sum.item[d] = fmaf(weight, value.item[d], running.sum.item[d]);
  }
}

__device__ float dot(const Vec8& a, const Vec8& b) {
  float sum = 0;
#pragma unroll
  for (int d = 0; d < kVec8; ++d) sum = fmaf(a.item[d], b.item[d], sum);
  return sum;
}

__device__ void store_part(const Running& running, int dimension, int head_dim, float* part) {
#pragma unroll
  for (int d = 0; d < kVec8; ++d) {
    if (dimension + d < head_dim) part[dimension + d] = running.sum.item[d];
  }
  if (dimension != 0) return;
  part[head_dim] = running.largest;
  part[head_dim + 1] = running.weight;
}

// q is [Heads, lanes], scaled so that scores come in units of log 2, and zero where there is no head or dimension.
template <int Heads>
__device__ void stage_queries(const AttentionArgs& args, const Bundle& bundle, int lanes, Vec8* q) {
  const int head = threadIdx.x / lanes, dimension = threadIdx.x % lanes * kVec8;
  if (head >= Heads) return;
  const int left = head < bundle.heads ? args.head_dim - dimension : 0;
  const float scale = kLog2E * args.scale;
  Vec8 values = load_vec8(args.q, bundle.first_value + head * args.head_dim + dimension, left);
#pragma unroll
  for (float& value : values.item) value *= scale;
  q[threadIdx.x] = values;
}

// Leaves each team's result for keys `begin` to `end` in `parts`, [teams, Heads, head_dim + 2].
template <DType Type, int Heads>
__device__ void attend(const AttentionArgs& args, const Bundle& bundle, int begin, int end, int lanes, const Vec8* q,
                       float* parts) {
  constexpr int kKeys = Type == DType::f32 ? 2 : Heads == 1 ? 4 : 3;  // As many as the registers hold.
  const int team = threadIdx.x / lanes, teams = kThreads / lanes, dimension = threadIdx.x % lanes * kVec8;
  Running running[Heads];
  for (int first = begin + team; first - team < end; first += teams * kKeys) {
    KeyBatch<kKeys> batch = {};
    if (Type == DType::q8_0 || args.head_dim % kVec8 == 0) {
      fetch_keys<Type, true>(args, bundle.cache, dimension, first, teams, end, batch);
    } else {
      fetch_keys<Type, false>(args, bundle.cache, dimension, first, teams, end, batch);
    }
    float scores[Heads][kKeys];
#pragma unroll
    for (int i = 0; i < Heads * kKeys; ++i) {
      const int h = i % Heads, key = i / Heads;
      const float product = dot(q[h * lanes + dimension / kVec8], widen_cached<Type>(batch.k[key]));
      scores[h][key] = first + key * teams < end ? product : -INFINITY;
    }
    sum_over_team(scores, lanes);
#pragma unroll
    for (int h = 0; h < Heads; ++h) absorb<Type>(running[h], scores[h], batch);
  }
#pragma unroll
  for (int h = 0; h < Heads; ++h) {
    store_part(running[h], dimension, args.head_dim, parts + (team * Heads + h) * (args.head_dim + kPartExtra));
  }
}

// Merges `count` parts for each head, into one part at `merged` or, without that, into the output.
// The reads are volatile because other blocks may have written them.
template <int Heads>
__device__ void merge(const AttentionArgs& args, const Bundle& bundle, const volatile float* parts, int count,
                      float* merged) {
  const int size = args.head_dim + kPartExtra, stride = Heads * size;
#pragma unroll 1
  for (int at = threadIdx.x; at < bundle.heads * args.head_dim; at += kThreads) {
    const int head = at / args.head_dim, dimension = at % args.head_dim;
    const volatile float* part = parts + head * size;
    const bool has_sink = args.sinks && !merged;
    const float sink = has_sink ? kLog2E * args.sinks[bundle.first_head + head] : -FLT_MAX;
    float largest = sink, sum = 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) largest = fmaxf(largest, part[i * stride + args.head_dim]);
    float weight = has_sink ? exp2f(sink - largest) : 0;
#pragma unroll 8
    for (int i = 0; i < count; ++i) {
      const float fade = exp2f(part[i * stride + args.head_dim] - largest);
      weight = fmaf(fade, part[i * stride + args.head_dim + 1], weight);
      sum = fmaf(fade, part[i * stride + dimension], sum);
    }
    if (!merged) {
      store_real(args.out, bundle.first_value + at, sum / weight);
      continue;
    }
    merged[head * size + dimension] = sum;
    if (dimension != 0) continue;
    merged[head * size + args.head_dim] = largest;
    merged[head * size + args.head_dim + 1] = weight;
  }
}

// The grid's x loops over bundles and its y is the split. The launch is frozen in a CUDA graph while the context
// grows, so it is the kernel that decides how many of the splits take part.
template <DType Type, int Heads>
__global__ void __launch_bounds__(kThreads, 2)
    attention_kernel(const AttentionArgs args, const AttentionShape shape, unsigned bundles, int lanes) {
  __shared__ Vec8 q[Heads * kWarpSize];
  float* team_parts = dynamic_shared<float>();
  const int split = blockIdx.y, part_floats = Heads * (args.head_dim + kPartExtra);
  for (unsigned index = blockIdx.x; index < bundles; index += gridDim.x) {
    const Bundle bundle = bundle_at<Heads>(args, index);
    const int share = max((bundle.keys + shape.splits - 1) / shape.splits, kMinKeysPerSplit);
    const int splits = (bundle.keys + share - 1) / share;
    stage_queries<Heads>(args, bundle, lanes, q);
    __syncthreads();
    if (split >= splits) continue;
    attend<Type, Heads>(args, bundle, bundle.first_key + split * share,
                        bundle.first_key + min((split + 1) * share, bundle.keys), lanes, q, team_parts);
    __syncthreads();
    const std::int64_t first_part = std::int64_t{index} * shape.splits * part_floats;
    float* block_part = splits > 1 ? shape.parts + first_part + split * part_floats : nullptr;
    merge<Heads>(args, bundle, team_parts, kThreads / lanes, block_part);
    if (splits > 1 && is_last_block(shape.arrivals + index, splits)) {
      merge<Heads>(args, bundle, shape.parts + first_part, splits, nullptr);
    }
  }
}

template <DType Type>
void launch_for(const Queue& queue, const AttentionArgs& args, const AttentionShape& shape) {
  int lanes = 4;  // Smaller teams would only leave more parts to merge.
  while (lanes * kVec8 < args.head_dim) lanes *= 2;
  const auto bundles = static_cast<unsigned>(attention_bundles(args, shape.heads_per_block));
  const dim3 grid{queue.blocks_for(bundles, 1, 32), static_cast<unsigned>(shape.splits)};
  const std::size_t shared = sizeof(float) * (kThreads / lanes) * shape.heads_per_block * (args.head_dim + kPartExtra);
  launch(shape.heads_per_block == 1 ? attention_kernel<Type, 1> : attention_kernel<Type, kHeadsSharingReads>, grid,
         kThreads, shared, queue, args, shape, bundles, lanes);
}

}  // namespace

std::int64_t attention_bundles(const AttentionArgs& args, int heads_per_block) {
  const int per_group = (args.heads / args.kv_heads + heads_per_block - 1) / heads_per_block;
  return std::int64_t{args.sequences} * args.queries * args.kv_heads * per_group;
}

void attention(const Queue& queue, const AttentionArgs& args, const AttentionShape& shape) {
  if (args.k_cache.type == DType::q8_0) return launch_for<DType::q8_0>(queue, args, shape);
  if (args.q.type == DType::f16) return launch_for<DType::f16>(queue, args, shape);
  if (args.q.type == DType::bf16) return launch_for<DType::bf16>(queue, args, shape);
  launch_for<DType::f32>(queue, args, shape);
}

}  // namespace gpubench::kernels
