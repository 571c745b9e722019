// The parts of the op Linear (gpubench/ops.hpp) as its kernels take them, and the passes before and after a product.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/linear_range.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// Slots `first` to `end` of the sorted order, which all chose one expert.
struct alignas(16) ExpertTile {
  int expert, first, end;
};

// What makes a product an ExpertLinear. Its matrix and epilogue are then described as those of expert 0 alone, with the
// gates next to their partners, and a row of the output is a slot.
struct Experts {
  const std::int32_t* ids = nullptr;
  // If the slots were sorted (experts.hpp). Otherwise each is multiplied by itself.
  const std::int32_t* order = nullptr;
  const ExpertTile* tiles = nullptr;
  int groups = 1;         // The number of tiles, or else of slots.
  int slots_per_row = 1;  // Of x.
  int rows = 0;           // From one expert's weights to the next's.
  int gap = 0;            // The other experts' rows between a gate and its partner.
};

struct LinearInput {
  Array x;  // [rows, k]
  int rows = 0, k = 0;
  float *norm_gain = nullptr, *norm_bias = nullptr;  // Optional.
  float epsilon = 0;
  Experts experts;  // With an order, the passes before a product make a row for each slot, in that order.
};

// One matrix of the stack, which gives `rows` columns of the sums from `first` on.
struct WeightMatrix {
  const void* data = nullptr;
  DType type = DType::f32;
  int first = 0, rows = 0;
};

// Every Glu is g * sigmoid(g * (slope + cubic * g^2)) * (u + shift), once g is at most `limit` and u within it of 0.
struct GluShape {
  float slope = 1, cubic = 0, shift = 0;
  float limit = LinearRange::kUnbounded;
};

// What becomes of the sums.
struct Epilogue {
  enum class Kind : std::uint8_t { plain, gelu, gated, append };
  Kind kind = Kind::plain;
  float* bias = nullptr;  // Optional, as is `add`.
  Array add, out;
  int width = 0;       // Of `out`. With `append`, the keys start at this column.
  int bias_first = 0;  // An index, since `bias` itself must stay aligned.
  GluShape glu;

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
