// Threads: grid x covers the packs of one image in memory order, and grid y interleaves the images. So a thread
// works out its place once, and its loop over the images has no division.
#include <algorithm>

#include "kernels/launch.cuh"
#include "kernels/pooling.hpp"
#include "kernels/raw_pack.cuh"
#include "kernels/reduce.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256, kWindow = 3, kMaxGridY = 65535;

struct Place {
  int channel, row, column;
  bool idle;
};

template <int N>
__device__ Place this_place(const Images& images) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, packs = images.channels / N, pixels = images.pixels();
  const int pack = static_cast<int>(images.channels_last ? thread % packs : thread / pixels);
  const int pixel = static_cast<int>(images.channels_last ? thread / packs : thread % pixels);
  return {pack * N, pixel / images.width, pixel % images.width, thread >= packs * pixels};
}

__device__ inline int offset_in(const Images& images, int channel, int row, int column) {
  return channel * images.channel_stride() + row * images.row_stride() + column * images.column_stride();
}

__device__ inline bool is_inside(const Images& images, int row, int column) {
  return row >= 0 && row < images.height && column >= 0 && column < images.width;
}

// Computes: one pack of y and of its choices. A NaN wins, so that it shows.
// Bytes:    x, y and choice once. Windows overlap, but in the caches.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, 2) max_pool_forward(Images in, Images out, const T* __restrict__ x,
                                                                T* __restrict__ y, std::int8_t* __restrict__ choice) {
  const Place place = this_place<N>(out);
  if (place.idle) return;
  const int top = 2 * place.row - 1, left = 2 * place.column - 1;
  for (std::int64_t image = blockIdx.y; image < in.batch; image += gridDim.y) {
    RawPack<T, N> window[kWindow * kWindow];
#pragma unroll
    for (int tap = 0; tap < kWindow * kWindow; ++tap) {
      const int row = top + tap / kWindow, column = left + tap % kWindow;
      if (is_inside(in, row, column))
        window[tap].load(x + image * in.image_stride() + offset_in(in, place.channel, row, column));
    }
    // Taps are tried from the last, so the first of equals stays.
    Floats<N> best;
    Pack<std::int8_t, N> chosen = {};
#pragma unroll
    for (int i = 0; i < N; ++i) best[i] = -INFINITY;
#pragma unroll
    for (int tap = kWindow * kWindow - 1; tap >= 0; --tap) {
      if (!is_inside(in, top + tap / kWindow, left + tap % kWindow)) continue;
      const Floats<N> values = window[tap].widen();
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const bool wins = values[i] >= best[i] || isnan(values[i]);
        best[i] = wins ? values[i] : best[i];
        chosen.item[i] = wins ? static_cast<std::int8_t>(tap) : chosen.item[i];
      }
    }
    const std::int64_t at = image * out.image_stride() + offset_in(out, place.channel, place.row, place.column);
    store_rounded(y + at, best);
    if (choice != nullptr) RawPack<std::int8_t, N>::of(chosen).store(choice + at);
  }
}

// Computes: the 2x2 pixels of dx that start at a window's centre, from the four windows that reach them.
// Bytes:    dy, choice and dx once.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, 2)
    max_pool_backward_kernel(Images in, Images out, const T* __restrict__ dy, const std::int8_t* __restrict__ choice,
                             T* __restrict__ dx) {
  const Place place = this_place<N>(out);
  if (place.idle) return;
  for (std::int64_t image = blockIdx.y; image < in.batch; image += gridDim.y) {
    RawPack<T, N> gradients[4];
    RawPack<std::int8_t, N> choices[4];
#pragma unroll
    for (int window = 0; window < 4; ++window) {
      const int row = place.row + window / 2, column = place.column + window % 2;
      if (!is_inside(out, row, column)) continue;
      const std::int64_t at = image * out.image_stride() + offset_in(out, place.channel, row, column);
      gradients[window].load(dy + at);
      choices[window].load(choice + at);
    }
#pragma unroll
    for (int pixel = 0; pixel < 4; ++pixel) {
      Floats<N> sum;
#pragma unroll
      for (int window = 0; window < 4; ++window) {
        const int r = pixel / 2 + 1 - window / 2 * 2, s = pixel % 2 + 1 - window % 2 * 2;
        if (r < 0 || s < 0) continue;
        const Floats<N> gradient = gradients[window].widen();
        const Pack<std::int8_t, N> chosen = choices[window].items();
#pragma unroll
        for (int i = 0; i < N; ++i) sum[i] += chosen.item[i] == r * kWindow + s ? gradient[i] : 0;
      }
      const int row = 2 * place.row + pixel / 2, column = 2 * place.column + pixel % 2;
      if (is_inside(in, row, column))
        store_rounded(dx + image * in.image_stride() + offset_in(in, place.channel, row, column), sum);
    }
  }
}

// Computes: the mean of one pack of channels, in a group of `lanes` threads that share its pixels.
// Bytes:    x once.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, 2)
    avg_pool_forward(Images in, int lanes, const T* __restrict__ x, T* __restrict__ y) {
  const int lane = static_cast<int>(threadIdx.x) % lanes;
  const std::int64_t channel = grid_thread() / lanes * N;
  const int pixels = channel < in.channels ? in.pixels() : 0;
  for (std::int64_t image = blockIdx.y; image < in.batch; image += gridDim.y) {
    const std::int64_t plane = image * in.image_stride() + channel * in.channel_stride();
    Floats<N> sum;
#pragma unroll 4
    for (int pixel = lane; pixel < pixels; pixel += lanes) {
      RawPack<T, N> raw;
      raw.load(x + plane + pixel * in.column_stride());
      const Floats<N> values = raw.widen();
#pragma unroll
      for (int i = 0; i < N; ++i) sum[i] += values[i];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) sum[i] = warp_reduce(sum[i], Sum{}, lanes) / static_cast<float>(in.pixels());
    if (pixels > 0 && lane == 0) store_rounded(y + image * in.channels + channel, sum);
  }
}

// Computes: dx = dy / pixels.
// Bytes:    dx once.
template <class T, int N>
__global__ void __launch_bounds__(kThreads, 2)
    avg_pool_backward(Images in, const T* __restrict__ dy, T* __restrict__ dx) {
  const Place place = this_place<N>(in);
  if (place.idle) return;
  const int offset = offset_in(in, place.channel, place.row, place.column);
  const float share = 1 / static_cast<float>(in.pixels());
#pragma unroll 4
  for (std::int64_t image = blockIdx.y; image < in.batch; image += gridDim.y) {
    RawPack<T, N> raw;
    raw.load(dy + image * in.channels + place.channel);
    Floats<N> values = raw.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] *= share;
    store_rounded(dx + image * in.image_stride() + offset, values);
  }
}

// Calls body(zero, pack size, grid), for `threads_per_pack` threads on each pack of an image's channels.
template <class Body>
void with_grid(const Queue& queue, const Images& images, int blocks_per_sm, int threads_per_pack, const Body& body) {
  with_pack(images.type, images.packs_channels(16 / size_of(images.type)), [&](auto zero, auto size) {
    const std::int64_t across = pieces_of(std::int64_t{images.channels} / size() * threads_per_pack, kThreads);
    const std::int64_t down =
        std::min({images.batch, pieces_of(queue.sm_count * blocks_per_sm, across), std::int64_t{kMaxGridY}});
    body(zero, size, dim3(static_cast<unsigned>(across), static_cast<unsigned>(down)));
  });
}

// Enough to use whole memory sectors in row_major, and to share out a large image.
int lanes_for_average(const Images& images) {
  const int pixels_per_lane = images.channels_last ? 16 : 4;
  int lanes = 1;
  while (lanes < kWarpSize && lanes * pixels_per_lane < images.pixels()) lanes *= 2;
  return lanes;
}

}  // namespace

void max_pool(const Queue& queue, const Images& images, int blocks_per_sm, const void* x, void* y,
              std::int8_t* choice) {
  const Images out = images.strided(2);
  with_grid(queue, images, blocks_per_sm, out.pixels(), [&](auto zero, auto size, dim3 grid) {
    using T = decltype(zero);
    launch(max_pool_forward<T, decltype(size)::value>, grid, kThreads, 0, queue, images, out, static_cast<const T*>(x),
           static_cast<T*>(y), choice);
  });
}

void max_pool_backward(const Queue& queue, const Images& images, int blocks_per_sm, const void* dy,
                       const std::int8_t* choice, void* dx) {
  const Images out = images.strided(2);
  with_grid(queue, images, blocks_per_sm, out.pixels(), [&](auto zero, auto size, dim3 grid) {
    using T = decltype(zero);
    launch(max_pool_backward_kernel<T, decltype(size)::value>, grid, kThreads, 0, queue, images, out,
           static_cast<const T*>(dy), choice, static_cast<T*>(dx));
  });
}

void average_pool(const Queue& queue, const Images& images, int blocks_per_sm, const void* x, void* y) {
  const int lanes = lanes_for_average(images);
  with_grid(queue, images, blocks_per_sm, lanes, [&](auto zero, auto size, dim3 grid) {
    using T = decltype(zero);
    launch(avg_pool_forward<T, decltype(size)::value>, grid, kThreads, 0, queue, images, lanes,
           static_cast<const T*>(x), static_cast<T*>(y));
  });
}

void average_pool_backward(const Queue& queue, const Images& images, int blocks_per_sm, const void* dy, void* dx) {
  with_grid(queue, images, blocks_per_sm, images.pixels(), [&](auto zero, auto size, dim3 grid) {
    using T = decltype(zero);
    launch(avg_pool_backward<T, decltype(size)::value>, grid, kThreads, 0, queue, images, static_cast<const T*>(dy),
           static_cast<T*>(dx));
  });
}

}  // namespace gpubench::kernels
