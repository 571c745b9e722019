// Products of one to eight rows with a matrix that is read once: nearly all of a decode step.
#pragma once

#include "kernels/linear.hpp"

namespace gpubench::kernels {

// A layer norm and gelu need real weights. The matrix holds whole groups of the epilogue's columns.
struct MatVecArgs : LinearInput {
  WeightMatrix weights;
  Epilogue epilogue;
  int first_row = 0;  // Of the epilogue's rows, the one that x starts at.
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
