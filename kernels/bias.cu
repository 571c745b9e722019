#include "kernels/array.cuh"
#include "kernels/bias.hpp"
#include "kernels/launch.cuh"
#include "kernels/raw_pack.cuh"

namespace gpubench::kernels {
namespace {

constexpr int kThreads = 256;

// Bytes:   x, read and written; the bias should hit cache.
// Threads: one for each pack, which lies within a row.
template <class T, int N>
__global__ void bias_kernel(T* x, const Pack<float, N>* bias, AfterBias after, std::int64_t packs,
                            std::int64_t packs_per_row) {
  const std::int64_t step = grid_threads() % packs_per_row;
  std::int64_t in_row = grid_thread() % packs_per_row;
  for (std::int64_t i = grid_thread(); i < packs; i += grid_threads()) {
    RawPack<T, N> raw;
    raw.load(x + i * N);
    const Pack<float, N> offsets = bias[in_row];
    Floats<N> values = raw.widen();
#pragma unroll
    for (int j = 0; j < N; ++j) {
      values[j] += offsets.item[j];
      if (after == AfterBias::relu && values[j] < 0) values[j] = 0;  // fmaxf would hide a NaN.
    }
    if (after == AfterBias::gelu) {
#pragma unroll
      for (float& value : values.item) value = gelu(value);
    }
    store_rounded(x + i * N, values);
    in_row += in_row + step < packs_per_row ? step : step - packs_per_row;
  }
}

}  // namespace

void add_bias(const Queue& queue, Array x, const float* bias, AfterBias after, std::int64_t rows,
              std::int64_t columns) {
  with_pack(x.type, columns * size_of(x.type) % sizeof(uint4) == 0, [&](auto zero, auto size) {
    using T = decltype(zero);
    constexpr int kPack = decltype(size)::value;
    const std::int64_t packs = rows * columns / kPack;
    launch(bias_kernel<T, kPack>, queue.blocks_for(packs, kThreads, 32), kThreads, 0, queue, static_cast<T*>(x.data),
           reinterpret_cast<const Pack<float, kPack>*>(bias), after, packs, columns / kPack);
  });
}

}  // namespace gpubench::kernels
