// Threads: a block takes a tile at a time. Thread t moves packs t, t + kThreads, ... of it, so that a warp touches
// 512 neighbouring bytes, and asks for all of its packs before it uses the first, so that their latencies overlap.
// What is left after the last whole tile goes element by element, spread over the grid.
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"
#include "kernels/streaming.hpp"
#include "kernels/values.cuh"

namespace gpubench::kernels {
namespace {

using Word = std::uint32_t;
using Words = Pack<Word>;

constexpr int kThreads = 256;
constexpr int kInFlight = 4;
constexpr std::int64_t kTilePacks = kThreads * kInFlight;
static_assert(kTilePacks * sizeof(Words) == kStreamingTileBytes);

// Calls on_tile(this thread's first pack) for the whole tiles, and on_element(index) for the rest.
template <class T, class OnTile, class OnElement>
__device__ void walk(std::int64_t elements, const OnTile& on_tile, const OnElement& on_element) {
  constexpr std::int64_t kTileElements = kTilePacks * Pack<T>::kSize;
  const std::int64_t tiles = elements / kTileElements;
  for (std::int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) on_tile(tile * kTilePacks + threadIdx.x);
  for (std::int64_t i = tiles * kTileElements + grid_thread(); i < elements; i += grid_threads()) on_element(i);
}

template <class T>
__device__ void load_packs(Pack<T> (&packs)[kInFlight], const T* from, std::int64_t first) {
  for (int i = 0; i < kInFlight; ++i) packs[i] = reinterpret_cast<const Pack<T>*>(from)[first + i * kThreads];
}

template <class T>
__device__ void store_packs(T* to, std::int64_t first, const Pack<T> (&packs)[kInFlight]) {
  for (int i = 0; i < kInFlight; ++i) reinterpret_cast<Pack<T>*>(to)[first + i * kThreads] = packs[i];
}

// Bytes: 8 * words.
__global__ void copy_kernel(Word* __restrict__ to, const Word* __restrict__ from, std::int64_t words) {
  const auto on_tile = [&](std::int64_t first) {
    Words packs[kInFlight];
    load_packs(packs, from, first);
    store_packs(to, first, packs);
  };
  walk<Word>(words, on_tile, [&](std::int64_t i) { to[i] = from[i]; });
}

// Bytes: 4 * words.
__global__ void ramp_kernel(Word* out, std::int64_t words, Word key, Word step) {
  const auto value = [&](std::int64_t i) { return key + static_cast<Word>(i) * step; };
  const auto on_tile = [&](std::int64_t first) {
    Words packs[kInFlight];
    for (int i = 0; i < kInFlight; ++i) {
      for (int j = 0; j < Words::kSize; ++j) packs[i].item[j] = value((first + i * kThreads) * Words::kSize + j);
    }
    store_packs(out, first, packs);
  };
  walk<Word>(words, on_tile, [&](std::int64_t i) { out[i] = value(i); });
}

// Bytes: 3 * elements * sizeof(T).
template <class T>
__global__ void add_kernel(T* __restrict__ out, const T* __restrict__ a, const T* __restrict__ b, float factor,
                           std::int64_t elements) {
  const auto combine = [&](T x, T y) { return from_float<T>(to_float(x) + factor * to_float(y)); };
  const auto on_tile = [&](std::int64_t first) {
    Pack<T> x[kInFlight], y[kInFlight];
    load_packs(x, a, first);
    load_packs(y, b, first);
    for (int i = 0; i < kInFlight; ++i) {
      for (int j = 0; j < Pack<T>::kSize; ++j) x[i].item[j] = combine(x[i].item[j], y[i].item[j]);
    }
    store_packs(out, first, x);
  };
  walk<T>(elements, on_tile, [&](std::int64_t i) { out[i] = combine(a[i], b[i]); });
}

__device__ Word share_of_sum(const Word* chunk, std::int64_t words) {
  constexpr std::int64_t kTileWords = kTilePacks * Words::kSize;
  const std::int64_t tiles = words / kTileWords;
  Word sum = 0;
  for (std::int64_t tile = 0; tile < tiles; ++tile) {
    Words packs[kInFlight];
    load_packs(packs, chunk, tile * kTilePacks + threadIdx.x);
    for (const Words& pack : packs) sum += pack.item[0] + pack.item[1] + pack.item[2] + pack.item[3];
  }
  for (std::int64_t i = tiles * kTileWords + threadIdx.x; i < words; i += kThreads) sum += chunk[i];
  return sum;
}

// Bytes: 4 * words, and one word for each chunk.
__global__ void checksum_kernel(Word* __restrict__ sums, const Word* __restrict__ x, std::int64_t words,
                                std::int64_t chunk_words) {
  for (std::int64_t chunk = blockIdx.x; chunk * chunk_words < words; chunk += gridDim.x) {
    const std::int64_t left = words - chunk * chunk_words;
    const Word sum = block_reduce(share_of_sum(x + chunk * chunk_words, left < chunk_words ? left : chunk_words));
    if (threadIdx.x == 0) sums[chunk] = sum;
  }
}

}  // namespace

void copy_words(const Queue& queue, unsigned blocks, void* to, const void* from, std::int64_t words) {
  launch(copy_kernel, blocks, kThreads, 0, queue, static_cast<Word*>(to), static_cast<const Word*>(from), words);
}

void write_ramp(const Queue& queue, unsigned blocks, void* out, std::int64_t words, std::uint32_t key,
                std::uint32_t step) {
  launch(ramp_kernel, blocks, kThreads, 0, queue, static_cast<Word*>(out), words, key, step);
}

void add_scaled(const Queue& queue, unsigned blocks, DType type, void* out, const void* a, const void* b, float factor,
                std::int64_t elements) {
  with_real_type(type, [&](auto zero) {
    using T = decltype(zero);
    launch(add_kernel<T>, blocks, kThreads, 0, queue, static_cast<T*>(out), static_cast<const T*>(a),
           static_cast<const T*>(b), factor, elements);
  });
}

void checksum(const Queue& queue, unsigned blocks, void* sums, const void* x, std::int64_t words,
              std::int64_t chunk_words) {
  launch(checksum_kernel, blocks, kThreads, 0, queue, static_cast<Word*>(sums), static_cast<const Word*>(x), words,
         chunk_words);
}

}  // namespace gpubench::kernels
