// A program's tensor, read as doubles. Only the pages that are looked at are fetched, and they are kept, so
// make a new one after the tensor changes.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gpubench/backend.hpp"
#include "reference/values.hpp"

namespace gpubench::reference {

class DeviceTensor {
 public:
  DeviceTensor(const Graph& graph, Program& program, TensorId id);

  // By row-major index, whatever the layout.
  double operator[](std::int64_t index);
  double operator()(std::int64_t row, std::int64_t column) { return (*this)[row * columns_ + column]; }
  double operator()(std::int64_t n, std::int64_t c, std::int64_t h, std::int64_t w) {
    return decode(tensor_->dtype, bytes_at((n * strides_[0] + c * strides_[1] + h * strides_[2] + w * strides_[3])));
  }
  std::int64_t integer(std::int64_t index) { return static_cast<std::int64_t>((*this)[index]); }

  // Looks at every element, keeping none.
  bool all_finite();

 private:
  // A unit is an element or, for a quantized type, a row.
  const std::byte* bytes_at(std::int64_t unit) {
    if (in_place_ != nullptr) return in_place_ + unit * unit_bytes_;
    std::vector<std::byte>& page = pages_.at(static_cast<std::size_t>(unit >> page_shift_));
    if (page.empty()) fetch(unit >> page_shift_, page);
    return page.data() + (unit & ((std::int64_t{1} << page_shift_) - 1)) * unit_bytes_;
  }
  void fetch(std::int64_t page_index, std::vector<std::byte>& page);

  const Tensor* tensor_;
  Program* program_;
  TensorId id_;
  const std::byte* in_place_;
  std::int64_t columns_;
  std::int64_t unit_bytes_;
  int page_shift_;
  std::array<std::int64_t, 4> strides_{};
  std::vector<std::vector<std::byte>> pages_;
};

}  // namespace gpubench::reference
