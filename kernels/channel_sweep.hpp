// How threads share a batch of images so that each keeps to the same few channels, whose constants and sums then
// stay in registers. A position is one pack of neighbouring channels (channels_last) or of neighbouring pixels of
// one channel (row_major). Blocks take a tile of channels (grid x) and interleave its positions (grid y).
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/images.hpp"

namespace gpubench::kernels {

struct SweepShape {
  int max_threads = 0;     // In a block: a power of two from 256 to ChannelSweep::kMaxThreads.
  int threads_per_sm = 0;  // What the grid aims for.
};

struct ChannelSweep {
  static constexpr int kMaxThreads = 512;

  ChannelSweep(const Images& images, int sm_count, SweepShape shape);

  // For sums over the positions: each block's partial sums, and for each tile a counter that starts as zero.
  std::int64_t workspace_bytes() const { return std::int64_t{tiles} * slices * tile_channels * 2 * sizeof(float); }
  std::int64_t state_bytes() const { return std::int64_t{tiles} * sizeof(unsigned); }
  std::size_t shared_bytes() const { return std::size_t{2} * sizeof(float) * threads * pack; }

  DType type;
  int channels;
  float count;  // Of values in a channel.
  int pack = 1;
  int channel_step = 1;    // From one value of a pack to the next: 1 or 0.
  int channel_stride = 1;  // In elements, as are all offsets.
  int lanes = 1;           // Threads side by side in a tile.
  int tile_channels = 1;
  int threads = 0, tiles = 0, slices = 0;

  // Positions lie in contiguous runs, one for each image of row_major and each pixel of channels_last.
  unsigned run = 1;
  std::int64_t run_stride = 0;
  std::int64_t middle_offset = 0, last_offset = 0;
  // A thread visits `rounds` positions, and one more if its first is below `leftover`.
  int rounds = 0;
  unsigned leftover = 0;
  std::int64_t step_offset = 0;
  unsigned step_in_run = 0;
};

struct SweepScratch {
  std::byte* workspace = nullptr;
  std::byte* state = nullptr;
};

}  // namespace gpubench::kernels
