// The product of int8 activations with a quantized matrix as it is stored, for any number of rows.
#pragma once

#include "kernels/linear.hpp"

namespace gpubench::kernels {

// What a block computes, and how many of them an SM holds.
struct MmqTile {
  int weight_rows, tokens, step_columns, blocks_per_sm;
};
inline constexpr MmqTile kMmqTiles[] = {{64, 16, 256, 3}, {64, 64, 128, 3}, {128, 128, 128, 1}};

// The architectures whose code holds each kernel. Turing has both, as its GTX cards have no tensor cores.
inline constexpr int kFirstWithDp4aMmq = 61, kLastWithDp4aMmq = 75, kFirstWithMmaMmq = 75;

struct MmqArgs {
  QuantizedRows x;
  int rows = 0, k = 0;  // Their product is under 2^34, so that 32 bits count the pieces of x.
  WeightMatrix weights;
  Epilogue epilogue;  // Plain, or gated with both halves in this matrix.
  Experts experts;    // Optional. x then has the sorted slots, in tiles of the shape's tokens, and k is not split.
};

struct MmqShape {
  int tile = 0;  // Of kMmqTiles.
  bool tensor_cores = false;
  // Blocks that share k. With several, the epilogue only stores, and its output is [splits, rows, n].
  int splits = 1;
};

void mmq(const Queue& queue, const MmqArgs& args, MmqShape shape);

}  // namespace gpubench::kernels
