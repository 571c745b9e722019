// The checks of a burn-in, as ops.hpp defines them. Sizes are multiples of 16 bytes.
#pragma once

#include <cstdint>

#include "gpubench/stress.hpp"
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

void test_memory(const Queue& queue, const MemoryTestArgs& args);
void compare_bits(const Queue& queue, const void* x, const void* expected, std::int64_t bytes, Tally* tally);

}  // namespace gpubench::kernels
