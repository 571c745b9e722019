// A matrix of any real or quantized type, and what its products share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "backend/cpu/parallel.hpp"
#include "gpubench/quantized.hpp"

namespace gpubench::cpu {

struct Matrix {
  const std::byte* data = nullptr;
  DType type = DType::f32;
  std::int64_t columns = 0;
  std::int64_t stride = row_bytes(type, columns);

  const std::byte* row(std::int64_t index) const { return data + index * stride; }
  Matrix from(std::int64_t first_row) const { return {row(first_row), type, columns, stride}; }
};

// Where a product goes: a row for each row of x. It may overwrite a row up to padded(its outputs).
struct Sums {
  static constexpr std::int64_t kPadding = 16;
  static constexpr std::int64_t padded(std::int64_t outputs) { return divide_up(outputs, kPadding) * kPadding; }

  float* data = nullptr;
  std::int64_t stride = 0;

  float* row(std::int64_t index) const { return data + index * stride; }
  Sums from(std::int64_t first_row, std::int64_t first_column) const { return {row(first_row) + first_column, stride}; }
};

// Calls body(first, count) for the fewest runs of at most kMost rows that cover `rows`, with the count as a constant.
// The runs are about equal, since a single row left over would take as long as two or three.
template <int kMost, class Body>
void for_each_run(Range rows, const Body& body) {
  if constexpr (kMost > 1) {
    const std::int64_t runs = divide_up(rows.size(), kMost);
    for (std::int64_t full = rows.size() - runs * (kMost - 1); full > 0; --full, rows.begin += kMost) {
      body(rows.begin, std::integral_constant<int, kMost>{});
    }
    for_each_run<kMost - 1>(rows, body);
  } else if (rows.size() > 0) {
    body(rows.begin, std::integral_constant<int, 1>{});
  }
}

}  // namespace gpubench::cpu
