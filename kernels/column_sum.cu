#include "kernels/channel_sweep.cuh"
#include "kernels/column_sum.hpp"

namespace gpubench::kernels {
namespace {

// Bytes: x once.
template <class T, int N>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    sum_columns(ChannelSweep sweep, SweepScratch scratch, const T* x, void* out, DType out_type) {
  const Sweeper<N> sweeper(sweep);
  const auto load = [&](std::int64_t at) {
    RawPack<T, N> raw;
    raw.load(x + at);
    return raw;
  };
  Floats<N> sum;
  sweeper.template visit<8, Direction::forward>(load, [&](std::int64_t, const RawPack<T, N>& raw) {
    const Floats<N> values = raw.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) sum[i] += values[i];
  });
  sweeper.total(sum, {}, scratch, [&](int column, float total, float) {
    if (out_type == DType::f32) static_cast<float*>(out)[column] = total;
    if (out_type == DType::f16) static_cast<__half*>(out)[column] = from_float<__half>(total);
    if (out_type == DType::bf16) static_cast<__nv_bfloat16*>(out)[column] = from_float<__nv_bfloat16>(total);
  });
}

}  // namespace

void column_sum(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch, const void* x, void* out,
                DType out_type) {
  with_pack(sweep.type, sweep.pack > 1, [&](auto zero, auto size) {
    using T = decltype(zero);
    launch_sweep(sum_columns<T, decltype(size)::value>, sweep, sweep.shared_bytes(), queue, scratch,
                 static_cast<const T*>(x), out, out_type);
  });
}

}  // namespace gpubench::kernels
