// Tensors of f32, f16 or bf16, seen as floats a stretch at a time, so that each loop is written for one type.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backend/cpu/parallel.hpp"
#include "gpubench/dtype.hpp"

namespace gpubench::cpu {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

// A choice made on bits. With `?:` the compiler branches around arithmetic that may trap, and cannot vectorize.
inline float or_zero(bool keep, float value) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & -static_cast<std::uint32_t>(keep));
}

// Null for an operand that was left out.
struct Reals {
  std::byte* data = nullptr;
  DType type = DType::f32;

  explicit operator bool() const { return data != nullptr; }
  void load(Range range, float* to) const;
  void store(Range range, const float* from) const;
};

// Some columns of a matrix, from `first` on.
struct RealColumns {
  Reals all;
  std::int64_t stride = 0, first = 0;

  void load(std::int64_t row, Range columns, float* to) const { all.load(columns.shifted(row * stride + first), to); }
};

// For one thread. A missing operand reads as zeros.
class Reader {
 public:
  explicit Reader(Reals source) : source_(source) {}
  // Valid until the next call.
  const float* read(Range range);

 private:
  Reals source_;
  std::vector<float> widened_;
};

// For one thread. What is written to a missing operand is dropped.
class Writer {
 public:
  explicit Writer(Reals target) : target_(target) {}
  // Where to put the range's values before commit().
  float* open(Range range);
  void commit();

 private:
  Reals target_;
  Range range_;
  std::vector<float> unrounded_;
};

}  // namespace gpubench::cpu
