// 3x3 depthwise convolution with one pixel of padding, at stride 1 or 2, in either layout. Filters are [C, 9].
#pragma once

#include <cstdint>

#include "kernels/conv_epilogue.hpp"
#include "kernels/images.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// A thread keeps to one pack of channels, whose filters or sums stay in registers, and takes every `walkers`-th
// tile of y. Neighbouring threads take neighbouring packs (channels_last) or tiles (row_major).
struct Depthwise {
  static constexpr int kTaps = 9;
  static constexpr int kThreads = 128;
  static constexpr int kPack = 4;  // With 8, the filters and a tile's inputs would not fit in registers.
  static constexpr int kTileWidth = 2;
  GPUBENCH_HOST_DEVICE static constexpr int tile_height(int stride) { return stride == 1 ? 4 : 2; }

  // Tiles are numbered in 32 bits.
  static bool covers(const Images& x, int stride);
  Depthwise(const Images& input, int step, int sm_count, int blocks_per_sm);

  Images x, y;
  int stride;
  bool packed;
  unsigned packs, tiles_down, tiles_across, tiles, walkers;
};

void depthwise_forward(const Queue& queue, const Depthwise& shape, const void* x, const void* w,
                       const ConvEpilogue& epilogue, void* y);
void depthwise_data(const Queue& queue, const Depthwise& shape, const void* dy, const void* w, void* dx);
// Writes [walkers, C * 9] floats, whose column sums are the filters' gradient.
void depthwise_filter_parts(const Queue& queue, const Depthwise& shape, const void* x, const void* dy, float* parts);

}  // namespace gpubench::kernels
