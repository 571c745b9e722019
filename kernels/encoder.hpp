// The ops of an encoder that read each value once, as ops.hpp defines them. Each is one launch.
#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/images.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct Windows {
  int height = 1, width = 1, stride = 1, pad = 0;
};
void unfold(const Queue& queue, const Images& images, const Windows& windows, Array x, Array out);

struct Sequences {
  std::int64_t count = 0, tokens = 0, width = 0;  // The tokens include `first`.
};
// `first` may have no data.
void add_positions(const Queue& queue, const Sequences& size, Array x, Array first, Array table, Array out);
void add_positions_backward(const Queue& queue, const Sequences& size, Array dy, Array dx, Array d_first,
                            Array d_table);
void first_rows_backward(const Queue& queue, const Sequences& size, Array dy, Array dx);

void gelu_forward(const Queue& queue, std::int64_t count, Array x, Array y);
void gelu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx);
void relu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx);

}  // namespace gpubench::kernels
