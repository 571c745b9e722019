#include "kernels/encoder.hpp"
#include "kernels/octets.cuh"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kLanesPerSum = 8;

// Calls body(row, column) for each octet of a matrix whose rows take `octets` each, the last perhaps short.
template <class Body>
__device__ void for_each_row_octet(std::int64_t rows, std::int64_t octets, const Body& body) {
  for (std::int64_t item = grid_thread(); item < rows * octets; item += grid_threads()) {
    body(item / octets, item % octets * kOctet);
  }
}

unsigned blocks_for_rows(const Queue& queue, std::int64_t rows, std::int64_t width) {
  return octet_blocks(queue, rows * pieces_of(width, kOctet) * kOctet);
}

// Bytes:   x and out. The reads are scattered, but within the few lines that neighbouring threads share.
// Threads: eight columns of `out` each.
__global__ void unfold_windows(Images images, Windows windows, int down, int across, Array x, Array out) {
  const int columns = images.channels * windows.height * windows.width;
  for_each_row_octet(
      images.batch * down * across, pieces_of(columns, kOctet), [&](std::int64_t row, std::int64_t first) {
        const std::int64_t image = row / (down * across) * images.image_stride();
        const int window = static_cast<int>(row % (down * across)), column = static_cast<int>(first);
        const int top = window / across * windows.stride, left = window % across * windows.stride - windows.pad;
        int s = column % windows.width, r = column / windows.width % windows.height;
        int c = column / windows.width / windows.height;
        Octet values = {};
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
        store_octet(out, row * columns + column, columns - column, values);
      });
}

// Bytes: x and out. The table comes from cache.
__global__ void add_position_rows(Sequences size, Array x, Array first, Array table, Array out) {
  for_each_row_octet(size.count * size.tokens, pieces_of(size.width, kOctet),
                     [&](std::int64_t row, std::int64_t column) {
                       const auto load = [&](Array from, std::int64_t its_row) {
                         return load_octet(from, its_row * size.width + column, size.width - column);
                       };
                       const std::int64_t token = row % size.tokens,
                                          own_row = first.data != nullptr ? row - row / size.tokens - 1 : row;
                       const bool is_first = first.data != nullptr && token == 0;
                       Octet values = load(is_first ? first : x, is_first ? 0 : own_row);
                       const Octet positions = load(table, token);
#pragma unroll
                       for (int i = 0; i < kOctet; ++i) values.item[i] += positions.item[i];
                       store_octet(out, row * size.width + column, size.width - column, values);
                     });
}

// Bytes:   dy and dx.
// Threads: kLanesPerSum lanes share the sequences, for eight columns of one row of the table.
__global__ void position_gradients(Sequences size, Array dy, Array dx, Array d_first, Array d_table) {
  const std::int64_t octets = pieces_of(size.width, kOctet), item = grid_thread() / kLanesPerSum;
  const std::int64_t token = item / octets, column = item % octets * kOctet, left = size.width - column;
  const int lane = threadIdx.x % kLanesPerSum;
  Octet sums = {};
  for (std::int64_t sequence = lane; sequence < size.count && token < size.tokens; sequence += kLanesPerSum) {
    const std::int64_t row = sequence * size.tokens + token;
    const Octet values = load_octet(dy, row * size.width + column, left);
    if (token > 0) store_octet(dx, (row - sequence - 1) * size.width + column, left, values);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) sums.item[i] += values.item[i];
  }
#pragma unroll
  for (float& sum : sums.item) sum = warp_reduce(sum, Sum{}, kLanesPerSum);
  if (lane != 0 || token >= size.tokens) return;
  store_octet(d_table, token * size.width + column, left, sums);
  if (token == 0) store_octet(d_first, column, left, sums);
}

// Bytes: dx.
__global__ void spread_first_rows(Sequences size, Array dy, Array dx) {
  for_each_row_octet(size.count * size.tokens, pieces_of(size.width, kOctet),
                     [&](std::int64_t row, std::int64_t column) {
                       Octet values = {};
                       if (row % size.tokens == 0)
                         values = load_octet(dy, row / size.tokens * size.width + column, size.width - column);
                       store_octet(dx, row * size.width + column, size.width - column, values);
                     });
}

__global__ void gelu_values(std::int64_t count, Array x, Array y) {
  for_each_octet(count, [&](OctetPlace place) {
    Octet values = place.load(x);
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
  for_each_octet(count, [&](OctetPlace place) {
    const Octet inputs = place.load(x);
    Octet values = place.load(dy);
#pragma unroll
    for (int i = 0; i < kOctet; ++i) values.item[i] = Gradient{}(inputs.item[i], values.item[i]);
    place.store(dx, values);
  });
}

}  // namespace

void unfold(const Queue& queue, const Images& images, const Windows& windows, Array x, Array out) {
  const int down = (images.height - windows.height) / windows.stride + 1;
  const int across = (images.width + 2 * windows.pad - windows.width) / windows.stride + 1;
  const int columns = images.channels * windows.height * windows.width;
  launch(unfold_windows, blocks_for_rows(queue, images.batch * down * across, columns), kOctetThreads, 0, queue, images,
         windows, down, across, x, out);
}

void add_positions(const Queue& queue, const Sequences& size, Array x, Array first, Array table, Array out) {
  launch(add_position_rows, blocks_for_rows(queue, size.count * size.tokens, size.width), kOctetThreads, 0, queue, size,
         x, first, table, out);
}

void add_positions_backward(const Queue& queue, const Sequences& size, Array dy, Array dx, Array d_first,
                            Array d_table) {
  const std::int64_t threads = size.tokens * pieces_of(size.width, kOctet) * kLanesPerSum;
  launch(position_gradients, static_cast<unsigned>(pieces_of(threads, kOctetThreads)), kOctetThreads, 0, queue, size,
         dy, dx, d_first, d_table);
}

void first_rows_backward(const Queue& queue, const Sequences& size, Array dy, Array dx) {
  launch(spread_first_rows, blocks_for_rows(queue, size.count * size.tokens, size.width), kOctetThreads, 0, queue, size,
         dy, dx);
}

void gelu_forward(const Queue& queue, std::int64_t count, Array x, Array y) {
  launch_octets(gelu_values, queue, count, x, y);
}

void gelu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx) {
  launch_octets(activation_gradient<GeluGradient>, queue, count, x, dy, dx);
}

void relu_backward(const Queue& queue, std::int64_t count, Array x, Array dy, Array dx) {
  launch_octets(activation_gradient<ReluGradient>, queue, count, x, dy, dx);
}

}  // namespace gpubench::kernels
