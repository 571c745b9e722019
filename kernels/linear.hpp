// The parts of the op Linear (gpubench/ops.hpp) as its kernels take them, and the passes before and after a product.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct LinearInput {
  Array x;  // [rows, k]
  int rows = 0, k = 0;
  float *norm_gain = nullptr, *norm_bias = nullptr;  // Optional.
  float epsilon = 0;
};

// One matrix of the stack, which gives `rows` columns of the sums from `first` on.
struct WeightMatrix {
  const void* data = nullptr;
  DType type = DType::f32;
  int first = 0, rows = 0;
};

// What becomes of the sums.
struct Epilogue {
  enum class Kind : std::uint8_t { plain, gelu, gated, append };
  Kind kind = Kind::plain;
  float* bias = nullptr;  // Optional, as is `add`.
  Array add, out;
  int width = 0;  // Of `out`. With `append`, the keys start at this column.

  // Only with `append`:
  Array k_cache, v_cache;
  const std::int32_t* positions = nullptr;
  const float* frequencies = nullptr;  // Optional.
  int queries = 0, kv_heads = 0, head_dim = 0, capacity = 0;

  // Columns are finished in pairs, one from each half of a group: gate and up, or the two that RoPE turns. Where
  // nothing ties them, a kernel takes the group that suits it.
  int group_or(int free) const { return kind == Kind::gated ? 2 * width : kind == Kind::append ? head_dim : free; }
};

// y = norm(x), in a real type.
void normalize_rows(const Queue& queue, const LinearInput& input, Array y);

// norm(x) as int8 in blocks of 32, for a k that 32 divides.
struct QuantizedRows {
  std::int8_t* codes = nullptr;  // [rows, k]
  float* scales = nullptr;       // [k / 32, rows, 2]: a block's step, and the sum of the values that it stands for.
};
void quantize_rows(const Queue& queue, const LinearInput& input, QuantizedRows to);

// Adds up `sums`, [parts, rows, n], in order, and finishes them.
void apply_epilogue(const Queue& queue, Array sums, int parts, int rows, int n, const Epilogue& epilogue);

}  // namespace gpubench::kernels
