#pragma once

#include "kernels/channel_sweep.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// A [rows, columns] matrix, as a sweep sees it.
inline Images matrix_as_images(DType type, std::int64_t rows, int columns) { return {type, rows, columns}; }

// out[n] = sum over m of x[m, n], rounded to any real type.
void column_sum(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch, const void* x, void* out,
                DType out_type);

}  // namespace gpubench::kernels
