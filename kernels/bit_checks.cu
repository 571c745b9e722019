#include "kernels/bit_checks.hpp"
#include "kernels/launch.cuh"
#include "kernels/reduce.cuh"
#include "kernels/values.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256, kPackBytes = sizeof(uint4);

__device__ inline void check(Tally& found, std::int64_t pack, uint4 seen, uint4 right) {
  found.checked += 4;
  if (((seen.x ^ right.x) | (seen.y ^ right.y) | (seen.z ^ right.z) | (seen.w ^ right.w)) == 0) return;
  found.note(4 * pack, seen.x ^ right.x);
  found.note(4 * pack + 1, seen.y ^ right.y);
  found.note(4 * pack + 2, seen.z ^ right.z);
  found.note(4 * pack + 3, seen.w ^ right.w);
}

// Threads count what they checked, so a card that runs nothing cannot pass for one that finds nothing.
__device__ inline void report(Tally* tally, const Tally& found) {
  const unsigned long long checked = block_reduce(found.checked);
  if (threadIdx.x == 0) atomicAdd(&tally->checked, checked);
  if (found.wrong == 0) return;
  atomicAdd(&tally->wrong, found.wrong);
  atomicMax(&tally->last_wrong, found.last_wrong);
  atomicOr(&tally->wrong_bits, found.wrong_bits);
}

__device__ inline uint4 pack_of(MemoryPattern pattern, std::uint64_t key, std::int64_t pack) {
  const std::uint64_t low = pattern(key, 2 * pack), high = pattern(key, 2 * pack + 1);
  return {static_cast<unsigned>(low), static_cast<unsigned>(low >> 32), static_cast<unsigned>(high),
          static_cast<unsigned>(high >> 32)};
}

// Bytes:   each cell read once and written once.
// Threads: the grid moves through memory as one front, 16 bytes to a thread.
__global__ void __launch_bounds__(kThreads) march(MemoryTestArgs args) {
  auto* packs = static_cast<uint4*>(args.cells);
  const std::int64_t count = args.bytes / kPackBytes, first = args.first_cell / 2;
  const std::uint64_t key = *args.key;
  Tally found;
  for (std::int64_t step = grid_thread(); step < count; step += grid_threads()) {
    const std::int64_t i = args.descending ? count - 1 - step : step;
    if (args.expected) check(found, first + i, packs[i], pack_of(args.expected, key, first + i));
    if (args.next) __stwb(packs + i, pack_of(args.next, key, first + i));
  }
  report(args.tally, found);
}

// Bytes: both inputs once.
__global__ void __launch_bounds__(kThreads)
    compare(const uint4* x, const uint4* expected, std::int64_t count, Tally* tally) {
  Tally found;
  for (std::int64_t i = grid_thread(); i < count; i += grid_threads()) check(found, i, x[i], expected[i]);
  report(tally, found);
}

}  // namespace

void test_memory(const Queue& queue, const MemoryTestArgs& args) {
  launch(march, queue.blocks_for(args.bytes / kPackBytes, kThreads, 4), kThreads, 0, queue, args);
}

void compare_bits(const Queue& queue, const void* x, const void* expected, std::int64_t bytes, Tally* tally) {
  launch(compare, queue.blocks_for(bytes / kPackBytes, kThreads, 4), kThreads, 0, queue, static_cast<const uint4*>(x),
         static_cast<const uint4*>(expected), bytes / kPackBytes, tally);
}

}  // namespace gpubench::kernels
