// Kernels that treat their arrays as flat, eight neighbours to a thread.
#pragma once

#include "kernels/array.cuh"
#include "kernels/launch.cuh"

namespace gpubench::kernels {

inline constexpr int kVec8Threads = 256;

// Several waves, so that the last one, which may not fill the card, is short.
inline unsigned vec8_blocks(const Queue& queue, std::int64_t count) {
  return queue.blocks_for(count, kVec8Threads * kVec8, 32);
}

template <class... Params, class... Args>
void launch_vec8(void (*kernel)(std::int64_t, Params...), const Queue& queue, std::int64_t count, Args... args) {
  launch(kernel, vec8_blocks(queue, count), kVec8Threads, 0, queue, count, args...);
}

// The same eight places in any of the arrays. The last vector may be short.
struct Vec8Place {
  std::int64_t index, left;
  __device__ Vec8 load(Array from) const { return load_vec8(from, index, left); }
  __device__ void store(Array to, const Vec8& values) const { store_vec8(to, index, left, values); }
};

template <class Body>
__device__ void for_each_vec8(std::int64_t count, const Body& body) {
  for (std::int64_t at = grid_thread() * kVec8; at < count; at += grid_threads() * kVec8) {
    body(Vec8Place{at, count - at});
  }
}

}  // namespace gpubench::kernels
