// Checks of every bit of a tensor: those of a burn-in, as ops.hpp defines them, and that of verification.
#pragma once

#include <cstdint>

#include "gpubench/stress.hpp"
#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct MemoryTestArgs {
  void* cells = nullptr;
  std::int64_t bytes = 0, first_cell = 0;
  const std::uint64_t* key = nullptr;
  Tally* tally = nullptr;
  MemoryPattern expected, next;
  bool descending = false;
};

// For these two, sizes are multiples of 16 bytes.
void test_memory(const Queue& queue, const MemoryTestArgs& args);
void compare_bits(const Queue& queue, const void* x, const void* expected, std::int64_t bytes, Tally* tally);

// Adds to `count` how many elements of a floating-point array are neither NaN nor infinite.
void count_finite(const Queue& queue, Array x, std::int64_t elements, unsigned long long* count);

}  // namespace gpubench::kernels
