#include <algorithm>
#include <limits>

#include "kernels/depthwise.hpp"
#include "kernels/launch.cuh"
#include "kernels/raw_pack.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kTaps = Depthwise::kTaps, kThreads = Depthwise::kThreads, kWidth = Depthwise::kTileWidth;

// Three blocks to an SM leave 168 registers to a thread, which is too few only for packs of fp32.
template <class T, int N>
constexpr int kResidentBlocks = sizeof(T) * N == 16 ? 2 : 3;

struct Walker {
  int channel;
  unsigned number;
  bool idle;
};

template <int N>
__device__ Walker this_walker(const Depthwise& shape) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned pack = shape.x.channels_last ? thread % shape.packs : thread / shape.walkers;
  const unsigned number = shape.x.channels_last ? thread / shape.packs : thread % shape.walkers;
  return {static_cast<int>(pack) * N, number, pack >= shape.packs || number >= shape.walkers};
}

// A tile's first pixel, in y.
struct Tile {
  unsigned image;
  int top, left;
};

template <int kStride>
__device__ Tile tile_at(const Depthwise& shape, unsigned number) {
  const unsigned strip = number / shape.tiles_across;
  return {strip / shape.tiles_down, static_cast<int>(strip % shape.tiles_down) * Depthwise::tile_height(kStride),
          static_cast<int>(number % shape.tiles_across) * kWidth};
}

// Some pixels of one image, for one pack of channels. Those outside the image read as zero and are not written.
template <class T>
struct Window {
  __device__ Window(const Images& all, T* data, unsigned image, int channel, int first_row, int first_column)
      : images(all),
        plane(data + image * all.image_stride() + channel * all.channel_stride()),
        top(first_row),
        left(first_column) {}

  __device__ bool holds(int row, int column) const {
    return static_cast<unsigned>(top + row) < static_cast<unsigned>(images.height) &&
           static_cast<unsigned>(left + column) < static_cast<unsigned>(images.width);
  }
  __device__ T* at(int row, int column) const {
    return plane + ((top + row) * images.row_stride() + (left + column) * images.column_stride());
  }
  template <class Raw, int kRows, int kColumns>
  __device__ void load(Raw (&patch)[kRows][kColumns]) const {
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i) {
      if (holds(i / kColumns, i % kColumns)) patch[i / kColumns][i % kColumns].load(at(i / kColumns, i % kColumns));
    }
  }
  template <int N>
  __device__ void store(int row, int column, const Floats<N>& values) const {
    if (holds(row, column)) store_rounded(at(row, column), values);
  }

  const Images& images;
  T* plane;
  int top, left;
};

template <int N>
__device__ void add_product(Floats<N>& sum, const Floats<N>& a, const Floats<N>& b) {
#pragma unroll
  for (int i = 0; i < N; ++i) sum[i] += a[i] * b[i];
}

template <class T, int N>
__device__ void load_filters(Floats<N> (&taps)[kTaps], const T* w, int channel, bool flipped) {
#pragma unroll
  for (int i = 0; i < kTaps * N; ++i) {
    taps[i % kTaps][i / kTaps] =
        to_float(w[(channel + i / kTaps) * kTaps + (flipped ? kTaps - 1 - i % kTaps : i % kTaps)]);
  }
}

// The pixels of x under a tile of y.
template <class T, int N, int kStride>
using Patch = RawPack<T, N>[(Depthwise::tile_height(kStride) - 1) * kStride + 3][(kWidth - 1) * kStride + 3];

// Computes: y = x correlated with w, then the epilogue. With `flipped`, that is the data gradient at stride 1.
// Bytes:    x, y and the epilogue's `add` once. The borders that tiles share come from the caches.
template <class T, int N, int kStride, bool kEpilogue>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<T, N>)
    depthwise_fprop(Depthwise shape, const T* __restrict__ x, const T* __restrict__ w, T* __restrict__ y, bool flipped,
                    ConvEpilogue epilogue) {
  const Walker walker = this_walker<N>(shape);
  if (walker.idle) return;
  Floats<N> taps[kTaps];
  load_filters(taps, w, walker.channel, flipped);
  RawPack<T, N> bias;
  if constexpr (kEpilogue) bias.load(static_cast<const T*>(epilogue.bias) + walker.channel);
  for (unsigned number = walker.number; number < shape.tiles; number += shape.walkers) {
    const Tile tile = tile_at<kStride>(shape, number);
    Patch<T, N, kStride> patch;
    Window<const T>(shape.x, x, tile.image, walker.channel, tile.top * kStride - 1, tile.left * kStride - 1)
        .load(patch);
    const Window<T> out(shape.y, y, tile.image, walker.channel, tile.top, tile.left);
#pragma unroll
    for (int pixel = 0; pixel < Depthwise::tile_height(kStride) * kWidth; ++pixel) {
      const int row = pixel / kWidth, column = pixel % kWidth;
      Floats<N> sum;
      if constexpr (kEpilogue) sum = bias.widen();
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        add_product(sum, taps[tap], patch[row * kStride + tap / 3][column * kStride + tap % 3].widen());
      }
      if constexpr (kEpilogue) {
        RawPack<T, N> raw;
        if (epilogue.add != nullptr && out.holds(row, column)) {
          raw.load(static_cast<const T*>(epilogue.add) + (out.at(row, column) - y));
        }
        const Floats<N> add = raw.widen();
#pragma unroll
        for (int i = 0; i < N; ++i) sum[i] = epilogue.range.clamp(sum[i] + add[i]);
      }
      out.store(row, column, sum);
    }
  }
}

// Computes: the data gradient at stride 2, for the 4x4 pixels of x that start under a tile's first pixel.
// Bytes:    dy and dx once.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<T, N>)
    depthwise_dgrad(Depthwise shape, const T* __restrict__ dy, const T* __restrict__ w, T* __restrict__ dx) {
  constexpr int kHeight = Depthwise::tile_height(2);
  const Walker walker = this_walker<N>(shape);
  if (walker.idle) return;
  Floats<N> taps[kTaps];
  load_filters(taps, w, walker.channel, false);
  for (unsigned number = walker.number; number < shape.tiles; number += shape.walkers) {
    const Tile tile = tile_at<2>(shape, number);
    RawPack<T, N> patch[kHeight + 1][kWidth + 1];
    Window<const T>(shape.y, dy, tile.image, walker.channel, tile.top, tile.left).load(patch);
    const Window<T> out(shape.x, dx, tile.image, walker.channel, tile.top * 2, tile.left * 2);
#pragma unroll
    for (int pixel = 0; pixel < 4 * kHeight * kWidth; ++pixel) {
      const int row = pixel / (2 * kWidth), column = pixel % (2 * kWidth);
      Floats<N> sum;
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        const int down = row + 1 - tap / 3, across = column + 1 - tap % 3;
        if (down % 2 == 0 && across % 2 == 0) add_product(sum, taps[tap], patch[down / 2][across / 2].widen());
      }
      out.store(row, column, sum);
    }
  }
}

// Computes: each walker's share of the filters' gradient.
// Bytes:    x and dy once.
template <class T, int N, int kStride>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<T, N>)
    depthwise_wgrad(Depthwise shape, const T* __restrict__ x, const T* __restrict__ dy, float* __restrict__ parts) {
  constexpr int kHeight = Depthwise::tile_height(kStride);
  const Walker walker = this_walker<N>(shape);
  if (walker.idle) return;
  Floats<N> sums[kTaps];
  for (unsigned number = walker.number; number < shape.tiles; number += shape.walkers) {
    const Tile tile = tile_at<kStride>(shape, number);
    Patch<T, N, kStride> patch;
    RawPack<T, N> gradients[kHeight][kWidth];
    Window<const T>(shape.x, x, tile.image, walker.channel, tile.top * kStride - 1, tile.left * kStride - 1)
        .load(patch);
    Window<const T>(shape.y, dy, tile.image, walker.channel, tile.top, tile.left).load(gradients);
#pragma unroll
    for (int pixel = 0; pixel < kHeight * kWidth; ++pixel) {
      const int row = pixel / kWidth, column = pixel % kWidth;
      const Floats<N> gradient = gradients[row][column].widen();
#pragma unroll
      for (int tap = 0; tap < kTaps; ++tap) {
        add_product(sums[tap], gradient, patch[row * kStride + tap / 3][column * kStride + tap % 3].widen());
      }
    }
  }
  float* own = parts + (std::int64_t{walker.number} * shape.x.channels + walker.channel) * kTaps;
#pragma unroll
  for (int first = 0; first < kTaps * N; first += N) {
    Floats<N> piece;
#pragma unroll
    for (int i = 0; i < N; ++i) piece[i] = sums[(first + i) % kTaps][(first + i) / kTaps];
    store_rounded(own + first, piece);
  }
}

// Calls body(zero, pack size, grid size).
template <class Body>
void with_kernel_shape(const Depthwise& shape, const Body& body) {
  const auto blocks = static_cast<unsigned>(pieces_of(std::int64_t{shape.packs} * shape.walkers, kThreads));
  with_real_type(shape.x.type, [&](auto zero) {
    if (shape.packed) return body(zero, std::integral_constant<int, Depthwise::kPack>{}, blocks);
    body(zero, std::integral_constant<int, 1>{}, blocks);
  });
}

}  // namespace

bool Depthwise::covers(const Images& x, int stride) {
  constexpr std::int64_t kLimit = std::numeric_limits<int>::max();
  return (stride == 1 || stride == 2) && x.batch * x.pixels() <= kLimit && x.channels <= kLimit / kTaps;
}

Depthwise::Depthwise(const Images& input, int step, int sm_count, int blocks_per_sm)
    : x(input),
      y(input.strided(step)),
      stride(step),
      packed(x.packs_channels(kPack)),
      packs(packed ? x.channels / kPack : x.channels),
      tiles_down(static_cast<unsigned>(pieces_of(y.height, tile_height(step)))),
      tiles_across(static_cast<unsigned>(pieces_of(y.width, kTileWidth))),
      tiles(static_cast<unsigned>(x.batch) * tiles_down * tiles_across),
      walkers(std::clamp(sm_count * blocks_per_sm * kThreads / packs, 1U, tiles)) {}

void depthwise_forward(const Queue& queue, const Depthwise& shape, const void* x, const void* w,
                       const ConvEpilogue& epilogue, void* y) {
  with_kernel_shape(shape, [&](auto zero, auto size, unsigned blocks) {
    using T = decltype(zero);
    constexpr int N = decltype(size)::value;
    const auto plain = shape.stride == 1 ? depthwise_fprop<T, N, 1, false> : depthwise_fprop<T, N, 2, false>;
    const auto fused = shape.stride == 1 ? depthwise_fprop<T, N, 1, true> : depthwise_fprop<T, N, 2, true>;
    launch(epilogue.bias != nullptr ? fused : plain, blocks, kThreads, 0, queue, shape, static_cast<const T*>(x),
           static_cast<const T*>(w), static_cast<T*>(y), false, epilogue);
  });
}

void depthwise_data(const Queue& queue, const Depthwise& shape, const void* dy, const void* w, void* dx) {
  with_kernel_shape(shape, [&](auto zero, auto size, unsigned blocks) {
    using T = decltype(zero);
    constexpr int N = decltype(size)::value;
    const T *in = static_cast<const T*>(dy), *filters = static_cast<const T*>(w);
    if (shape.stride == 1) {
      launch(depthwise_fprop<T, N, 1, false>, blocks, kThreads, 0, queue, shape, in, filters, static_cast<T*>(dx), true,
             ConvEpilogue{});
    } else {
      launch(depthwise_dgrad<T, N>, blocks, kThreads, 0, queue, shape, in, filters, static_cast<T*>(dx));
    }
  });
}

void depthwise_filter_parts(const Queue& queue, const Depthwise& shape, const void* x, const void* dy, float* parts) {
  with_kernel_shape(shape, [&](auto zero, auto size, unsigned blocks) {
    using T = decltype(zero);
    constexpr int N = decltype(size)::value;
    launch(shape.stride == 1 ? depthwise_wgrad<T, N, 1> : depthwise_wgrad<T, N, 2>, blocks, kThreads, 0, queue, shape,
           static_cast<const T*>(x), static_cast<const T*>(dy), parts);
  });
}

}  // namespace gpubench::kernels
