// Products of matrices that fit in a core's cache, on one thread. A library would reorder both operands in every call.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/parallel.hpp"

namespace gpubench::cpu {

// Element (r, c) is data[r * row_stride + c * column_stride].
struct Floats {
  const float* data = nullptr;
  std::int64_t rows = 0, columns = 0;
  std::int64_t row_stride = columns, column_stride = 1;

  Floats transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Floats some_rows(Range range) const {
    return {data + range.begin * row_stride, range.size(), columns, row_stride, column_stride};
  }
  Floats some_columns(Range range) const { return transposed().some_rows(range).transposed(); }
};

// The right-hand operand of products, copied into strips as wide as the sums that fit in registers.
class Panels {
 public:
  static constexpr std::int64_t kWidth = 16;
  static constexpr std::int64_t kRows = 6;  // Of the left-hand operand, at a time.
  static constexpr std::int64_t padded(std::int64_t columns) { return divide_up(columns, kWidth) * kWidth; }

  void pack(const Floats& b);
  // out = a b, or out += a b, over the first a.columns rows of b. The rows of `out` are padded(b.columns) long.
  void multiply(const Floats& a, float* out) const { multiply_rows(a, 0, out); }
  void multiply_add(const Floats& a, float* out) const { run(a, 0, {0, panels_}, out, true); }
  // Over the rows of b from `first` on.
  void multiply_rows(const Floats& a, std::int64_t first, float* out) const { run(a, first, {0, panels_}, out, false); }
  // Writes only the panels that hold these columns.
  void multiply_columns(const Floats& a, Range columns, float* out) const {
    run(a, 0, {columns.begin / kWidth, divide_up(columns.end, kWidth)}, out, false);
  }

 private:
  struct alignas(64) Line {
    float values[kWidth];
  };

  void run(const Floats& a, std::int64_t first_row, Range panels, float* out, bool add) const;

  std::vector<Line> lines_;
  std::int64_t depth_ = 0, panels_ = 0;
};

}  // namespace gpubench::cpu
