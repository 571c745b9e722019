// Ops that pass over memory once, at the speed of memory.

#include "backend/cpu/lowering.hpp"
#include "gpubench/team.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace gpubench::cpu {
namespace {

constexpr std::int64_t kGrain = 16 * kTile;

// Sixteen bytes, which every processor moves at once; memory, not their width, sets the pace.
using Words = std::uint32_t __attribute__((vector_size(16), may_alias));
using Floats = float __attribute__((vector_size(16), may_alias));

// An ordinary store first reads its cache line. That is wasted traffic unless the line will still be there later.
bool should_bypass_cache(const Context& context, std::int64_t bytes_touched) {
  return bytes_touched > context.cache_bytes;
}

// Sets out[i] for i in the range, which starts on 16 bytes: to four(i) where four words are left, else to one(i).
template <class T, class Four, class One>
void write_words(T* out, Range range, [[maybe_unused]] bool bypass_cache, const Four four, const One one) {
  std::int64_t i = range.begin;
#ifdef __x86_64__
  if (bypass_cache) {
#pragma GCC unroll 4
    for (; i + 4 <= range.end; i += 4) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(out + i), reinterpret_cast<__m128i>(four(i)));
    }
    _mm_sfence();
  }
#endif
#pragma GCC unroll 4
  for (; i + 4 <= range.end; i += 4) *reinterpret_cast<Words*>(out + i) = reinterpret_cast<Words>(four(i));
  for (; i < range.end; ++i) out[i] = one(i);
}

std::string store_plan(bool bypass_cache) { return bypass_cache ? "non-temporal stores" : "cached stores"; }

Step add_floats(const Context& context, const Add& op) {
  const float *a = context.data<float>(op.a), *b = context.data<float>(op.b);
  const auto four = [=, factor = op.factor](std::int64_t i) -> Floats {
    return *reinterpret_cast<const Floats*>(a + i) + factor * *reinterpret_cast<const Floats*>(b + i);
  };
  const auto one = [=, factor = op.factor](std::int64_t i) { return a[i] + factor * b[i]; };
  const bool bypass = should_bypass_cache(context, 3 * context[op.out].bytes());
  const auto run = [=, out = context.data<float>(op.out), count = context[op.out].elements()](std::byte*) {
    parallel_for(count, kGrain, [&](Range range) { write_words(out, range, bypass, four, one); });
  };
  return {run, store_plan(bypass)};
}

std::uint32_t wrapping_sum(const std::uint32_t* words, std::int64_t count) {
  std::uint32_t sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t i = 0; i < count; ++i) sum += words[i];
  return sum;
}

// Of whole chunks.
void sum_chunks(const std::uint32_t* words, Streams chunks, std::uint32_t* sums) {
  const auto start = [&](int stream) { return words + chunks[stream] * Checksum::kChunkWords; };
  const std::uint32_t *a = start(0), *b = start(1), *c = start(2), *d = start(3);
  std::uint32_t sum_a = 0, sum_b = 0, sum_c = 0, sum_d = 0;
  for (std::int64_t i = 0; i < Checksum::kChunkWords; ++i) {
    sum_a += a[i];
    sum_b += b[i];
    sum_c += c[i];
    sum_d += d[i];
  }
  sums[chunks[0]] = sum_a;
  sums[chunks[1]] = sum_b;
  sums[chunks[2]] = sum_c;
  sums[chunks[3]] = sum_d;
}

}  // namespace

Step lower(const Context& context, const Copy& op) {
  const auto* from = context.data<std::uint32_t>(op.from);
  const auto four = [=](std::int64_t i) -> Words { return *reinterpret_cast<const Words*>(from + i); };
  const auto one = [=](std::int64_t i) { return from[i]; };
  const std::int64_t bytes = context[op.from].bytes();
  const bool bypass = should_bypass_cache(context, 2 * bytes);
  const auto run = [=, to = context.data<std::uint32_t>(op.to)](std::byte*) {
    parallel_for(bytes / 4, kGrain, [&](Range range) { write_words(to, range, bypass, four, one); });
  };
  return {run, store_plan(bypass)};
}

// Copies have ended when they return, so only sums over a team can still be under way.
Step lower(const Context& context, const Join& /*op*/) {
  HostLink* link = context.team != nullptr ? context.team->host_link() : nullptr;
  if (link == nullptr) return {[](std::byte*) {}, "nothing"};
  return {[link](std::byte*) { link->wait(); }, "mpi"};
}

// The processor's counterpart of a launch: every thread is woken and waited for.
Step lower(const Context& /*context*/, const EmptyLaunch& /*op*/) {
  return {[](std::byte*) { split_over_threads(thread_count(), 1, [](int, Range) {}); }, "OpenMP region"};
}

Step lower(const Context& context, const Checksum& op) {
  const auto* words = context.data<std::uint32_t>(op.x);
  auto* sums = context.data<std::uint32_t>(op.sums);
  return {[=, count = context[op.x].bytes() / 4](std::byte*) {
    const std::int64_t whole = count / Checksum::kChunkWords, rest = count % Checksum::kChunkWords;
    parallel_for(whole, kStreams, [&](Range chunks) {
      for (std::int64_t i = 0; i * kStreams < chunks.size(); ++i) sum_chunks(words, across_streams(chunks, i), sums);
    });
    if (rest > 0) sums[whole] = wrapping_sum(words + count - rest, rest);
  }};
}

Step lower(const Context& context, const WriteRamp& op) {
  const auto one = [key = op.key](std::int64_t i) { return key + static_cast<std::uint32_t>(i) * WriteRamp::kStep; };
  const auto four = [=](std::int64_t i) -> Words { return one(i) + Words{0, 1, 2, 3} * WriteRamp::kStep; };
  const std::int64_t bytes = context[op.out].bytes();
  const bool bypass = should_bypass_cache(context, bytes);
  const auto run = [=, out = context.data<std::uint32_t>(op.out)](std::byte*) {
    parallel_for(bytes / 4, kGrain, [&](Range range) { write_words(out, range, bypass, four, one); });
  };
  return {run, store_plan(bypass)};
}

Step lower(const Context& context, const Add& op) {
  if (context[op.out].dtype == DType::f32) return add_floats(context, op);
  return {[a = context.reals(op.a), b = context.reals(op.b), out = context.reals(op.out), factor = op.factor,
           count = context[op.out].elements()](std::byte*) {
    parallel_for(count, kGrain, [&](Range range) {
      Reader a_reader(a), b_reader(b);
      Writer writer(out);
      for_each_tile(range, kTile, [&, factor](Range tile) {
        const float *first = a_reader.read(tile), *second = b_reader.read(tile);
        float* sum = writer.open(tile);
#pragma omp simd
        for (std::int64_t i = 0; i < tile.size(); ++i) sum[i] = first[i] + factor * second[i];
        writer.commit();
      });
    });
  }};
}

}  // namespace gpubench::cpu
