#include "kernels/encoder.hpp"
#include "kernels/reduce.cuh"
#include "kernels/vec8.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kLanesPerSum = 8;

// Calls body(row, column) for each eight values of a matrix whose rows take `vectors` each, the last perhaps short.
template <class Body>
__device__ void for_each_row_vec8(std::int64_t rows, std::int64_t vectors, const Body& body) {
  for (std::int64_t item = grid_thread(); item < rows * vectors; item += grid_threads()) {
    body(item / vectors, item % vectors * kVec8);
  }
}

unsigned blocks_for_rows(const Queue& queue, std::int64_t rows, std::int64_t width) {
  return vec8_blocks(queue, rows * pieces_of(width, kVec8) * kVec8);
}

// Bytes:   x and out. The reads are scattered, but within the few lines that neighbouring threads share.
// Threads: eight columns of `out` each.
__global__ void im2col_kernel(Images images, Windows windows, int down, int across, Array x, Array out) {
  const int columns = images.channels * windows.height * windows.width;
  for_each_row_vec8(images.batch * down * across, pieces_of(columns, kVec8), [&](std::int64_t row, std::int64_t first) {
    const std::int64_t image = row / (down * across) * images.image_stride();
    const int window = static_cast<int>(row % (down * across)), column = static_cast<int>(first);
    const int top = window / across * windows.stride, left = window % across * windows.stride - windows.pad;
    int s = column % windows.width, r = column / windows.width % windows.height;
    int c = column / windows.width / windows.height;
    Vec8 values = {};
#pragma unroll
    for (float& value : values.item) {
      if (c < images.channels && left + s >= 0 && left + s < images.width) {
        const int at =
            c * images.channel_stride() + (top + r) * images.row_stride() + (left + s) * images.column_stride();
        value = load_real(x, image + at);
      }
      if (++s == windows.width) s = 0, ++r;
      if (r == windows.height) r = 0, ++c;
    }
    store_vec8(out, row * columns + column, columns - column, values);
  });
}

// Bytes: x and out. The table comes from cache.
__global__ void add_position_rows(Sequences size, Array x, Array first, Array table, Array out) {
  for_each_row_vec8(size.count * size.tokens, pieces_of(size.width, kVec8), [&](std::int64_t row, std::int64_t column) {
    const auto load = [&](Array from, std::int64_t its_row) {
      return load_vec8(from, its_row * size.width + column, size.width - column);
    };
    const std::int64_t token = row % size.tokens, own_row = first.data != nullptr ? row - row / size.tokens - 1 : row;
    const bool is_first = first.data != nullptr && token == 0;
    Vec8 values = load(is_first ? first : x, is_first ? 0 : own_row);
    const Vec8 positions = load(table, token);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) values.item[i] += positions.item[i];
    store_vec8(out, row * size.width + column, size.width - column, values);
  });
}

// Bytes:   dy and dx.
// Threads: kLanesPerSum lanes share the sequences, for eight columns of one row of the table.
__global__ void position_gradients(Sequences size, Array dy, Array dx, Array d_first, Array d_table) {
  const std::int64_t vectors = pieces_of(size.width, kVec8), item = grid_thread() / kLanesPerSum;
  const std::int64_t token = item / vectors, column = item % vectors * kVec8, left = size.width - column;
  const int lane = threadIdx.x % kLanesPerSum;
  Vec8 sums = {};
  for (std::int64_t sequence = lane; sequence < size.count && token < size.tokens; sequence += kLanesPerSum) {
    const std::int64_t row = sequence * size.tokens + token;
    const Vec8 values = load_vec8(dy, row * size.width + column, left);
    if (token > 0) store_vec8(dx, (row - sequence - 1) * size.width + column, left, values);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) sums.item[i] += values.item[i];
  }
#pragma unroll
  for (float& sum : sums.item) sum = warp_reduce(sum, Sum{}, kLanesPerSum);
  if (lane != 0 || token >= size.tokens) return;
  store_vec8(d_table, token * size.width + column, left, sums);
  if (token == 0) store_vec8(d_first, column, left, sums);
}

// Bytes: dx.
__global__ void first_rows_backward_kernel(Sequences size, Array dy, Array dx) {
  for_each_row_vec8(size.count * size.tokens, pieces_of(size.width, kVec8), [&](std::int64_t row, std::int64_t column) {
    Vec8 values = {};
    if (row % size.tokens == 0) values = load_vec8(dy, row / size.tokens * size.width + column, size.width - column);
    store_vec8(dx, row * size.width + column, size.width - column, values);
  });
}

__global__ void gelu_kernel(std::int64_t count, Array x, Array y) {
  for_each_vec8(count, [&](Vec8Place place) {
    Vec8 values = place.load(x);
#pragma unroll
    for (float& value : values.item) value = gelu(value);
    place.store(y, values);
  });
}

struct GeluGradient {
  __device__ float operator()(float x, float dy) const {
    constexpr float kPeakDensity = 0.39894228F;  // Of the normal distribution.
    return dy * (normal_cdf(x) + x * kPeakDensity * expf(-0.5F * x * x));
  }
};

struct ReluGradient {
  __device__ float operator()(float x, float dy) const { return x > 0 ? dy : 0; }
};

template <class Gradient>
__global__ void activation_gradient(std::int64_t count, Array x, Array dy, Array dx) {
  for_each_vec8(count, [&](Vec8Place place) {
    const Vec8 inputs = place.load(x);
    Vec8 values = place.load(dy);
#pragma unroll
    for (int i = 0; i < kVec8; ++i) values.item[i] = Gradient{}(inputs.item[i], values.item[i]);
    place.store(dx, values);
  });
}

}  // namespace

void unfold(const Queue& queue, const Images& images, const Windows& windows, Array x, Array out) {
  const int down = (images.height - windows.height) / windows.stride + 1;
  const int across = (images.width + 2 * windows.pad - windows.width) / windows.stride + 1;
  const int columns = images.channels * windows.height * windows.width;
  launch(im2col_kernel, blocks_for_rows(queue, images.batch * down * across, columns), kVec8Threads, 0, queue, images,
         windows, down, across, x, out);
}

void add_positions(const Queue& queue, const Sequences& size, Array x, Array first, Array table, Array out) {
  launch(add_position_rows, blocks_for_rows(queue, size.count * size.tokens, size.width), kVec8Threads, 0, queue, size,
         x, first, table, out);
}

void add_positions_backward(const Queue& queue, const Sequences& size, Array dy, Array dx, Array d_first,
                            Array d_table) {
  const std::int64_t threads = size.tokens * pieces_of(size.width, kVec8) * kLanesPerSum;
  launch(position_gradients, static_cast<unsigned>(pieces_of(threads, kVec8Threads)), kVec8Threads, 0, queue, size, dy,
         dx, d_first, d_table);
}

void first_rows_backward(const Queue& queue, const Sequences& size, Array dy, Array dx) {
  launch(first_rows_backward_kernel, blocks_for_rows(queue, size.count * size.tokens, size.width), kVec8Threads, 0,
         queue, size, dy, dx);
}

void gelu_forward(const Queue& queue, std::int64_t count, Array x, Array y) {
  launch_vec8(gelu_kernel, queue, count, x, y);
}

void gelu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx) {
  launch_vec8(activation_gradient<GeluGradient>, queue, count, x, dy, dx);
}

void relu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx) {
  launch_vec8(activation_gradient<ReluGradient>, queue, count, x, dy, dx);
}

}  // namespace gpubench::kernels
