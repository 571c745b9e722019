#include "kernels/channel_sweep.cuh"
#include "kernels/conv_epilogue.hpp"

namespace gpubench::kernels {
namespace {

// Computes: y = activation(y + bias + add).
// Bytes:    y read and written, and add once.
template <class T, int N>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    bias_add_activation(ChannelSweep sweep, ConvEpilogue epilogue, T* y) {
  const Sweeper<N> sweeper(sweep);
  Floats<N> bias;
#pragma unroll
  for (int i = 0; i < N; ++i) bias[i] = to_float(static_cast<const T*>(epilogue.bias)[sweeper.channel(i)]);

  struct Loaded {
    RawPack<T, N> sums, add;
  };
  const auto load = [&](std::int64_t at) {
    Loaded loaded;
    loaded.sums.load(y + at);
    if (epilogue.add != nullptr) loaded.add.load(static_cast<const T*>(epilogue.add) + at);
    return loaded;
  };
  sweeper.template visit<6, Direction::backward>(load, [&](std::int64_t at, const Loaded& loaded) {
    Floats<N> values = loaded.sums.widen();
    const Floats<N> add = loaded.add.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) values[i] = epilogue.range.clamp(values[i] + bias[i] + add[i]);
    store_rounded(y + at, values);
  });
}

}  // namespace

void conv_epilogue(const Queue& queue, const ChannelSweep& sweep, const ConvEpilogue& epilogue, void* y) {
  with_pack(sweep.type, sweep.pack > 1, [&](auto zero, auto size) {
    using T = decltype(zero);
    launch_sweep(bias_add_activation<T, decltype(size)::value>, sweep, 0, queue, epilogue, static_cast<T*>(y));
  });
}

}  // namespace gpubench::kernels
