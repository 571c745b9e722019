// A cache of keys or of values, real or q8_0, which may be a ring. Its heads count through all sequences.
#pragma once

#include <functional>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/matrix.hpp"

namespace gpubench::cpu {

class KvCache {
 public:
  KvCache(const Context& context, TensorId cache);

  void store(std::int64_t head, std::int64_t position, const float* values) const;
  void load(std::int64_t head, Range positions, float* to) const;

  // Calls body(rows, part) with a real matrix for consecutive parts of `positions`, which `part` counts from 0.
  void for_each_part(std::int64_t head, Range positions, const std::function<void(const Matrix&, Range)>& body) const;

 private:
  std::byte* row(std::int64_t head, std::int64_t position) const {
    return data_ + (head * capacity_ + position % capacity_) * row_bytes(type_, head_dim_);
  }
  // The first `most` of the positions, or fewer where the ring ends.
  Range adjacent(Range positions, std::int64_t most) const;

  std::byte* data_;
  DType type_;
  std::int64_t capacity_, head_dim_;
};

}  // namespace gpubench::cpu
