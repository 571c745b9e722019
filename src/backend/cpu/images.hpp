// The size of a channels-last image tensor, which is a matrix with a row per pixel.
#pragma once

#include <cstdint>

#include "gpubench/errors.hpp"
#include "gpubench/tensor.hpp"

namespace gpubench::cpu {

struct Images {
  std::int64_t batch, height, width, channels;

  explicit Images(const Tensor& tensor)
      : batch(tensor.shape.at(0)), height(tensor.shape.at(2)), width(tensor.shape.at(3)), channels(tensor.shape[1]) {
    if (tensor.layout != Layout::channels_last) {
      throw Unsupported("the CPU normalises and pools only images that are stored channels-last");
    }
  }

  std::int64_t pixels() const { return batch * height * width; }
  std::int64_t pixel(std::int64_t image, std::int64_t y, std::int64_t x) const {
    return (image * height + y) * width + x;
  }
};

}  // namespace gpubench::cpu
