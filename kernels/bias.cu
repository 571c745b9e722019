#include "kernels/bias.hpp"
#include "kernels/launch.cuh"
#include "kernels/values.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;

// Bytes:   x, read and written; the bias should hit cache.
// Threads: one for each pack, which lies within a row.
template <class T, int N>
__global__ void bias_kernel(Pack<T, N>* x, const float* bias, std::int64_t packs, std::int64_t packs_per_row) {
  for (std::int64_t i = grid_thread(); i < packs; i += grid_threads()) {
    const float* offsets = bias + i % packs_per_row * N;
    Pack<T, N> pack = x[i];
    for (int j = 0; j < N; ++j) pack.item[j] = from_float<T>(to_float(pack.item[j]) + offsets[j]);
    x[i] = pack;
  }
}

template <class T, int N>
void launch_bias(const Queue& queue, void* x, const float* bias, std::int64_t rows, std::int64_t columns) {
  const std::int64_t packs = rows * columns / N;
  launch(bias_kernel<T, N>, queue.blocks_for(packs, kThreads), kThreads, 0, queue, static_cast<Pack<T, N>*>(x), bias,
         packs, columns / N);
}

}  // namespace

void add_bias(const Queue& queue, DType type, void* x, const float* bias, std::int64_t rows, std::int64_t columns) {
  with_real_type(type, [&](auto zero) {
    using T = decltype(zero);
    constexpr int kWide = Pack<T>::kSize;
    (columns % kWide == 0 ? launch_bias<T, kWide> : launch_bias<T, 1>)(queue, x, bias, rows, columns);
  });
}

}  // namespace gpubench::kernels
