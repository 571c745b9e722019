// Products of one to eight rows with a matrix that is read once: nearly all of a decode step.
#pragma once

#include "kernels/experts.hpp"

namespace gpubench::kernels {

// A layer norm and gelu need real weights. The matrix holds whole groups of the epilogue's columns.
// With experts, `rows` is 1, or kMatVecRows for tiles of that many slots.
struct MatVecArgs : LinearInput {
  WeightMatrix weights;
  Epilogue epilogue;
  int first_row = 0;  // Of the epilogue's rows, the one that x starts at.
  // Optional, for slots that were not sorted: the epilogue stores to mix.sums, and the same launch mixes them.
  ExpertMix mix;
  unsigned* arrivals = nullptr;  // One for each token and each block of the shape; zero before and after.
};

inline constexpr int kMatVecRows = 8;
inline constexpr int kMatVecThreadsForOneRow = 512;
inline constexpr int kMatVecThreadsForSeveralRows = 256;

struct MatVecShape {
  int threads = 0;  // Whole warps, from 128 up to the limits above.
  int blocks_per_sm = 0;
};

void matvec(const Queue& queue, const MatVecArgs& args, MatVecShape shape);

}  // namespace gpubench::kernels
