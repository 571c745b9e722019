// The sums of a Linear, in two steps: norm(x) goes into the forms that the weights need, and is then multiplied.
#pragma once

#include <vector>

#include "backend/cpu/linear_norm.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/quantized_product.hpp"

namespace gpubench::cpu {

// So many rows of x stay in the second-level cache while the weights pass by.
inline constexpr std::int64_t kRowsInCache = 128;
// Up to so many tokens each thread prepares its own copy of x, which is quicker than fetching one from another core.
inline constexpr std::int64_t kPrivateRows = 4;

// A thread's own memory, aligned for any vector.
class Buffer {
 public:
  std::byte* at_least(std::int64_t bytes) {
    lines_.resize(std::max<std::size_t>(lines_.size(), divide_up(bytes, sizeof(Line))));
    return reinterpret_cast<std::byte*>(lines_.data());
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> lines_;
};

// Calls body(rows) for equal parts of at most kRowsInCache.
template <class Body>
void for_each_cached_part(Range rows, const Body& body) {
  for_each_tile(rows, divide_up(rows.size(), divide_up(rows.size(), kRowsInCache)), body);
}

class LinearProduct {
 public:
  struct Input {
    Matrix floats;
    Int8Rows quantized;
  };

  LinearProduct(const Context& context, const Linear& op);

  Step step(std::function<void(std::byte*)> run, std::int64_t scratch_bytes) const;

  std::int64_t input_bytes(std::int64_t rows) const;
  Input input_at(std::byte* memory, std::int64_t rows) const;
  void prepare(Range rows, const Input& input) const;
  void copy_row(const Input& from, std::int64_t from_row, const Input& to, std::int64_t to_row) const;

  // Calls finish(tile, sums, partners) for tiles of `columns`, which meet at multiples of `grain` from its start. With
  // a glu, `columns` are gates.
  using Finish = std::function<void(Range, Sums, Sums)>;
  void for_each_sums(const Input& input, Range rows, Range columns, std::int64_t grain, const Finish& finish) const;

  // How far a partner lies behind its gate, or 0 without a glu.
  std::int64_t partner_offset() const { return partner_offset_; }

 private:
  struct Weights {
    Matrix matrix;
    std::int64_t rows;
  };

  std::int64_t float_stride() const;
  std::int64_t float_bytes(std::int64_t rows) const { return keeps_floats_ ? rows * float_stride() : 0; }
  void sum(const Input& input, Range rows, Range columns, Sums sums) const;

  std::int64_t width_;
  LinearNorm norm_;
  std::vector<Weights> weights_;
  std::int64_t partner_offset_ = 0;
  int int8_block_ = 0;
  bool keeps_floats_ = false;
};

}  // namespace gpubench::cpu
