// Spreads loops over threads, and compiles each twice: for any processor, and for AVX2 with FMA and F16C.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#ifdef __x86_64__
#define GPUBENCH_AVX2 [[gnu::target("avx2,fma,f16c")]]
#define GPUBENCH_AVX512 [[gnu::target("avx512f,avx2,fma,f16c")]]
#else
#define GPUBENCH_AVX2
#endif

namespace gpubench::cpu {

struct Range {
  std::int64_t begin = 0, end = 0;
  std::int64_t size() const { return end - begin; }
  Range shifted(std::int64_t by) const { return {begin + by, end + by}; }
};

constexpr Range row_range(std::int64_t row, std::int64_t width) { return {row * width, (row + 1) * width}; }
constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// Elements that a simple loop takes at a time, so that a few such tiles stay in the first-level cache.
inline constexpr std::int64_t kTile = 1024;

// Calls body(tile) for consecutive tiles that cover the range.
template <class Body>
void for_each_tile(Range range, std::int64_t size, const Body& body) {
  for (std::int64_t first = range.begin; first < range.end; first += size) {
    body(Range{first, std::min(first + size, range.end)});
  }
}

// A core reads memory about a third faster from several distant places at once than from one.
inline constexpr int kStreams = 4;
using Streams = std::array<std::int64_t, kStreams>;

// Item i of each quarter of the range, for i below divide_up(range.size(), kStreams). The last item stands in for any
// that lie past the end.
inline Streams across_streams(Range range, std::int64_t i) {
  Streams items{};
#pragma GCC unroll 4
  for (int s = 0; s < kStreams; ++s) {
    items[s] = std::min(range.begin + s * divide_up(range.size(), kStreams) + i, range.end - 1);
  }
  return items;
}

int thread_count();

enum class InstructionSet : std::uint8_t { avx2, avx_vnni, avx512, avx512_vnni, avx512_bf16 };

// Follows oneDNN, so ONEDNN_MAX_CPU_ISA caps our choice too: SSE41 turns all of these off.
bool has(InstructionSet set);
inline bool has_avx2() { return has(InstructionSet::avx2); }

// Calls body(part, range) for at most one part per thread. Parts meet at multiples of `grain`, and depend only
// on the arguments and the thread count, so sums over them repeat bit for bit.
void split_over_threads(std::int64_t count, std::int64_t grain, const std::function<void(int, Range)>& body);

template <class Body>
GPUBENCH_AVX2 [[gnu::flatten]] void inline_with_avx2(const Body& body) {
  body();
}

template <class Body>
void vectorized(const Body& body) {
  has_avx2() ? inline_with_avx2(body) : body();
}

// Calls body(range), vectorized, on each thread's share of [0, count).
template <class Body>
void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  split_over_threads(count, grain, [&body](int, Range range) { vectorized([&] { body(range); }); });
}

// The grain, in items of this many elements, below which waking a thread costs more than it saves.
constexpr std::int64_t grain_for(std::int64_t item_elements) { return divide_up(4 * kTile, item_elements); }

}  // namespace gpubench::cpu
