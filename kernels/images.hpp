// A batch of images in either layout. One image has fewer than 2^31 elements; the batch may have any number.
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"

namespace gpubench::kernels {

struct Images {
  DType type = DType::f32;
  std::int64_t batch = 1;
  int channels = 1, height = 1, width = 1;
  bool channels_last = true;

  GPUBENCH_HOST_DEVICE int pixels() const { return height * width; }
  GPUBENCH_HOST_DEVICE std::int64_t image_stride() const { return std::int64_t{pixels()} * channels; }
  GPUBENCH_HOST_DEVICE int channel_stride() const { return channels_last ? 1 : pixels(); }
  GPUBENCH_HOST_DEVICE int column_stride() const { return channels_last ? channels : 1; }
  GPUBENCH_HOST_DEVICE int row_stride() const { return width * column_stride(); }
  // Whether `count` neighbouring channels always lie together, aligned to their size.
  bool packs_channels(int count) const { return channels_last && channels % count == 0; }

  // What a 3x3 window with one pixel of padding makes of them.
  GPUBENCH_HOST_DEVICE Images strided(int stride) const {
    return {type, batch, channels, (height - 1) / stride + 1, (width - 1) / stride + 1, channels_last};
  }
};

GPUBENCH_HOST_DEVICE constexpr std::int64_t pieces_of(std::int64_t total, std::int64_t each) {
  return (total + each - 1) / each;
}

}  // namespace gpubench::kernels
