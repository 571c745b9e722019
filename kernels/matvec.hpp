// Products of one to eight rows with matrices of one type, each read once: nearly all of a decode step.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct MatVecProduct {
  const void* weight = nullptr;  // [n, k]
  const float* bias = nullptr;   // Optional.
  Array out;                     // [rows, n]
  int n = 0;                     // 0 if this product is not used.
};

// The op of the same name (gpubench/ops.hpp), for matrices of one type.
struct MatVecArgs {
  static constexpr int kMaxProducts = 3;
  Array x;
  int rows = 0, k = 0;
  float* norm_gain = nullptr;  // Optional.
  float epsilon = 0;
  DType weight_type = DType::f32;
  MatVecProduct products[kMaxProducts];
  bool gated = false;
  const float* gate = nullptr;  // Optional: a gate that an earlier launch computed. out = silu(gate) * product.
  Array add;                    // Optional.
  // Optional, and only with real weights:
  float* norm_bias = nullptr;
  bool gelu = false;
};

inline constexpr int kMatVecThreadsForOneRow = 512;
inline constexpr int kMatVecThreadsForSeveralRows = 256;

struct MatVecShape {
  int threads = 0;  // Whole warps, from 128 up to the limits above.
  int blocks_per_sm = 0;
};

void matvec(const Queue& queue, const MatVecArgs& args, MatVecShape shape);

}  // namespace gpubench::kernels
