// A tensor is a name, a type and a static shape. Its memory belongs to a Program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/dtype.hpp"

namespace gpubench {

// Shapes are PyTorch's: images are [N, C, H, W] and filters [K, C / groups, R, S] in either layout.
using Shape = std::vector<std::int64_t>;

// channels_last stores dimension 1 of a 4-D tensor innermost (NHWC, KRSC).
enum class Layout : std::uint8_t { row_major, channels_last };

enum class Storage : std::uint8_t {
  temporary,   // Lives from its first use in a routine to its last; other tensors reuse the memory.
  persistent,  // Keeps its values across routines.
  host,        // Persistent, in pinned host memory. Only Copy touches it.
  peer,        // Persistent, on the card that Graph::peer names. Only Copy touches it.
};

struct TensorId {
  std::int32_t index = -1;
  explicit operator bool() const { return index >= 0; }
  bool operator==(const TensorId&) const = default;
};

struct Tensor {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  Layout layout = Layout::row_major;
  Storage storage = Storage::temporary;

  std::int64_t elements() const;
  std::int64_t columns() const { return shape.back(); }
  std::int64_t rows() const { return elements() / columns(); }
  std::int64_t bytes() const;
  // The place in memory, in elements, of the element with this row-major index.
  std::int64_t position(std::int64_t index) const;
};

}  // namespace gpubench
