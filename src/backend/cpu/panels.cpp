#include "backend/cpu/panels.hpp"

#include <cstring>

namespace gpubench::cpu {
namespace {

constexpr int kLanes = 8, kTurnedAtOnce = 4;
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

// Half a vector from each of two places.
void load_halves(Lanes& lanes, const float* low, const float* high) {
  using Four [[gnu::vector_size(sizeof(Lanes) / 2)]] = float;
  Four halves[2];
  std::memcpy(&halves[0], low, sizeof(Four));
  std::memcpy(&halves[1], high, sizeof(Four));
  lanes = __builtin_shufflevector(halves[0], halves[1], 0, 1, 2, 3, 4, 5, 6, 7);
}

// Takes kTurnedAtOnce neighbours from each of kLanes columns, and writes them as so many half lines.
void turn_block(const float* from, std::int64_t stride, float* lines) {
  Lanes in[kTurnedAtOnce];
#pragma GCC unroll 4
  for (int c = 0; c < kTurnedAtOnce; ++c) load_halves(in[c], from + c * stride, from + (c + kTurnedAtOnce) * stride);
  const Lanes low01 = __builtin_shufflevector(in[0], in[1], 0, 8, 1, 9, 4, 12, 5, 13);
  const Lanes low23 = __builtin_shufflevector(in[2], in[3], 0, 8, 1, 9, 4, 12, 5, 13);
  const Lanes high01 = __builtin_shufflevector(in[0], in[1], 2, 10, 3, 11, 6, 14, 7, 15);
  const Lanes high23 = __builtin_shufflevector(in[2], in[3], 2, 10, 3, 11, 6, 14, 7, 15);
  const Lanes out[] = {__builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13),
                       __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15),
                       __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13),
                       __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15)};
#pragma GCC unroll 4
  for (int k = 0; k < kTurnedAtOnce; ++k) std::memcpy(lines + k * Panels::kWidth, &out[k], sizeof(Lanes));
}

// Up to kLanes columns become one half of each line, with zeros for any that are missing.
void pack_half(const Floats b, float* lines) {
  std::int64_t k = 0;
  if (b.columns == kLanes && b.column_stride == 1) {
    for (; k < b.rows; ++k) std::memcpy(lines + k * Panels::kWidth, b.data + k * b.row_stride, sizeof(Lanes));
  } else if (b.columns == kLanes && b.row_stride == 1) {
    for (; k + kTurnedAtOnce <= b.rows; k += kTurnedAtOnce) {
      turn_block(b.data + k, b.column_stride, lines + k * Panels::kWidth);
    }
  }
  for (; k < b.rows; ++k) {
    float* half = lines + k * Panels::kWidth;
    std::memset(half, 0, sizeof(Lanes));
    for (std::int64_t c = 0; c < b.columns; ++c) half[c] = b.data[k * b.row_stride + c * b.column_stride];
  }
}

}  // namespace

void Panels::pack(const Floats& b) {
  depth_ = b.rows;
  panels_ = divide_up(b.columns, kWidth);
  lines_.resize(depth_ * panels_);
  vectorized([&] {
    for_each_tile({0, panels_ * kWidth}, kLanes, [&](Range half) {
      pack_half(b.some_columns({std::min(half.begin, b.columns), std::min(half.end, b.columns)}),
                lines_[half.begin / kWidth * depth_].values + half.begin % kWidth);
    });
  });
}

void Panels::run(const Floats& a, std::int64_t first_row, Range panels, float* out, bool add) const {
  vectorized([&] {
    for_each_tile({0, a.columns}, kDepthAtOnce, [&](Range depth) {
      for (std::int64_t p = panels.begin; p < panels.end; ++p) {
        multiply_panel<kRows>(a.some_columns(depth), lines_[p * depth_ + first_row + depth.begin].values,
                              out + p * kWidth, panels_ * kWidth, add || depth.begin > 0);
      }
    });
  });
}

}  // namespace gpubench::cpu
