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
__global__ void __launch_bounds__(kThreads) memory_test_kernel(MemoryTestArgs args) {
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
    compare_bits_kernel(const uint4* x, const uint4* expected, std::int64_t count, Tally* tally) {
  Tally found;
  for (std::int64_t i = grid_thread(); i < count; i += grid_threads()) check(found, i, x[i], expected[i]);
  report(tally, found);
}

template <class Bits>
struct alignas(kPackBytes) BitPack {
  static constexpr int kSize = kPackBytes / sizeof(Bits);
  Bits elements[kSize];
};

// Computes: the number of elements in which some bit of `mask` is clear. No compiler option changes a test of bits.
// Bytes:    x once.
// Threads:  16 bytes at a time, and then one of the elements that are left over.
template <class Bits>
__global__ void __launch_bounds__(kThreads)
    count_not_all_set(const Bits* x, std::int64_t elements, Bits mask, unsigned long long* count) {
  using Pack = BitPack<Bits>;
  const std::int64_t packs = elements / Pack::kSize;
  unsigned long long found = 0;
  for (std::int64_t i = grid_thread(); i < packs; i += grid_threads()) {
    const Pack pack = reinterpret_cast<const Pack*>(x)[i];
    for (const Bits bits : pack.elements) found += (bits & mask) != mask;
  }
  if (const std::int64_t i = packs * Pack::kSize + grid_thread(); i < elements) found += (x[i] & mask) != mask;
  found = block_reduce(found);
  if (threadIdx.x == 0) atomicAdd(count, found);
}

}  // namespace

void test_memory(const Queue& queue, const MemoryTestArgs& args) {
  launch(memory_test_kernel, queue.blocks_for(args.bytes / kPackBytes, kThreads, 4), kThreads, 0, queue, args);
}

void compare_bits(const Queue& queue, const void* x, const void* expected, std::int64_t bytes, Tally* tally) {
  launch(compare_bits_kernel, queue.blocks_for(bytes / kPackBytes, kThreads, 4), kThreads, 0, queue,
         static_cast<const uint4*>(x), static_cast<const uint4*>(expected), bytes / kPackBytes, tally);
}

void count_finite(const Queue& queue, Array x, std::int64_t elements, unsigned long long* count) {
  const auto count_without = [&](auto mask) {
    using Bits = decltype(mask);
    launch(count_not_all_set<Bits>, queue.blocks_for(elements / BitPack<Bits>::kSize, 16 * kThreads), kThreads, 0,
           queue, static_cast<const Bits*>(x.data), elements, mask, count);
  };
  switch (x.type) {
    case DType::f64: return count_without(std::uint64_t{0x7FF0000000000000});
    case DType::f32: return count_without(std::uint32_t{0x7F800000});
    case DType::f16: return count_without(std::uint16_t{0x7C00});
    case DType::bf16: return count_without(std::uint16_t{0x7F80});
    default: return count_without(std::uint8_t{0x7F});  // E4M3 has no infinity, and only these NaNs.
  }
}

}  // namespace gpubench::kernels
