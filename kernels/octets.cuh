// Kernels that treat their arrays as flat, eight neighbours to a thread.
#pragma once

#include "kernels/array.cuh"
#include "kernels/launch.cuh"

namespace gpubench::kernels {

inline constexpr int kOctetThreads = 256;

// Several waves, so that the last one, which may not fill the card, is short.
inline unsigned octet_blocks(const Queue& queue, std::int64_t count) {
  return queue.blocks_for(count, kOctetThreads * kOctet, 32);
}

template <class... Params, class... Args>
void launch_octets(void (*kernel)(std::int64_t, Params...), const Queue& queue, std::int64_t count, Args... args) {
  launch(kernel, octet_blocks(queue, count), kOctetThreads, 0, queue, count, args...);
}

// The same eight places in any of the arrays. The last octet may be short.
struct OctetPlace {
  std::int64_t index, left;
  __device__ Octet load(Array from) const { return load_octet(from, index, left); }
  __device__ void store(Array to, const Octet& values) const { store_octet(to, index, left, values); }
};

template <class Body>
__device__ void for_each_octet(std::int64_t count, const Body& body) {
  for (std::int64_t at = grid_thread() * kOctet; at < count; at += grid_threads() * kOctet) {
    body(OctetPlace{at, count - at});
  }
}

}  // namespace gpubench::kernels
