// Kernels that pass once over their buffers, at the speed of memory. Pointers must be 16-byte aligned.
// `blocks` is the grid's size: any number gives the same result.
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// How much of a buffer a block takes at a time.
inline constexpr std::int64_t kStreamingTileBytes = 16384;

void copy_words(const Queue& queue, unsigned blocks, void* to, const void* from, std::int64_t words);

// out[i] = key + i * step, wrapping.
void write_ramp(const Queue& queue, unsigned blocks, void* out, std::int64_t words, std::uint32_t key,
                std::uint32_t step);

// out = a + factor * b
void add_scaled(const Queue& queue, unsigned blocks, DType type, void* out, const void* a, const void* b, float factor,
                std::int64_t elements);

// One wrapping sum for each `chunk_words`, a multiple of 4. Here a block takes a chunk at a time.
void checksum(const Queue& queue, unsigned blocks, void* sums, const void* x, std::int64_t words,
              std::int64_t chunk_words);

}  // namespace gpubench::kernels
