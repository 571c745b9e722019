#include "backend/cpu/panels.hpp"

#include <cstring>

namespace gpubench::cpu {
namespace {

constexpr int kLanes = 8;
using Lanes [[gnu::vector_size(kLanes * sizeof(float))]] = float;

// By reference, since how a vector is passed depends on the instruction set.
void load(Lanes& lanes, const float* from) { std::memcpy(&lanes, from, sizeof(Lanes)); }

void store(const Lanes& sums, float* out, bool add) {
  Lanes total{};
  if (add) load(total, out);
  total += sums;
  std::memcpy(out, &total, sizeof(Lanes));
}

// So many lines of a panel stay in the first-level cache while the rows pass by.
constexpr std::int64_t kDepthAtOnce = 256;

// kRows rows of `a` times one panel.
template <int kRows>
void multiply_block(const Floats& a, const float* panel, float* out, std::int64_t out_stride, bool add) {
  Lanes left[kRows] = {}, right[kRows] = {};
  const float* column = a.data;
  for (std::int64_t k = 0; k < a.columns; ++k, column += a.column_stride, panel += Panels::kWidth) {
    Lanes b_left, b_right;
    load(b_left, panel);
    load(b_right, panel + kLanes);
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      left[r] += column[r * a.row_stride] * b_left;
      right[r] += column[r * a.row_stride] * b_right;
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    store(left[r], out + r * out_stride, add);
    store(right[r], out + r * out_stride + kLanes, add);
  }
}

// Whole blocks of kRows rows, and what is left in a smaller one.
template <int kRows>
void multiply_panel(Floats a, const float* panel, float* out, std::int64_t out_stride, bool add) {
  for (; a.rows >= kRows; a.rows -= kRows, a.data += kRows * a.row_stride, out += kRows * out_stride) {
    multiply_block<kRows>(a, panel, out, out_stride, add);
  }
  if constexpr (kRows > 1) multiply_panel<kRows - 1>(a, panel, out, out_stride, add);
}

}  // namespace

void Panels::pack(const Floats& b) {
  depth_ = b.rows;
  panels_ = divide_up(b.columns, kWidth);
  lines_.resize(depth_ * panels_);
  vectorized([&] {
    Line* line = lines_.data();
    for_each_tile({0, b.columns}, kWidth, [&](Range columns) {
      for (std::int64_t k = 0; k < b.rows; ++k, ++line) {
        const float* from = b.data + k * b.row_stride + columns.begin * b.column_stride;
        if (b.column_stride == 1 && columns.size() == kWidth) {
          std::memcpy(line, from, sizeof(Line));
        } else {
          *line = {};
          for (std::int64_t c = 0; c < columns.size(); ++c) line->values[c] = from[c * b.column_stride];
        }
      }
    });
  });
}

void Panels::run(const Floats& a, float* out, bool add) const {
  vectorized([&] {
    for_each_tile({0, depth_}, kDepthAtOnce, [&](Range depth) {
      const Floats part{a.data + depth.begin * a.column_stride, a.rows, depth.size(), a.row_stride, a.column_stride};
      for (std::int64_t p = 0; p < panels_; ++p) {
        multiply_panel<kRows>(part, lines_[p * depth_ + depth.begin].values, out + p * kWidth, panels_ * kWidth,
                              add || depth.begin > 0);
      }
    });
  });
}

}  // namespace gpubench::cpu
