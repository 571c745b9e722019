#include "kernels/batch_norm.hpp"
#include "kernels/channel_sweep.cuh"

namespace gpubench::kernels {
namespace {

// The constants of a thread's channels. The backward pass repeats this arithmetic exactly, to tell where the
// activation was linear without reading y.
template <int N>
struct Normalizer {
  Floats<N> mean, scale, bias;
  __device__ float operator()(int i, float x) const { return fmaf(x - mean[i], scale[i], bias[i]); }
};

template <int N, class Args>
__device__ Normalizer<N> saved_normalizer(const ChannelSweep& sweep, const Sweeper<N>& sweeper, const Args& args) {
  Normalizer<N> normalizer;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int channel = sweeper.channel(i);
    normalizer.mean[i] = args.saved[channel];
    normalizer.scale[i] = args.gain[channel] * args.saved[sweep.channels + channel];
    normalizer.bias[i] = args.bias[channel];
  }
  return normalizer;
}

// Sums are taken around a typical value, or a large mean would cancel the variance away. The median of three
// is typical even if one of them is far out.
template <class T>
__device__ float typical_value(const ChannelSweep& sweep, const T* x, int channel) {
  x += std::int64_t{channel} * sweep.channel_stride;
  const float a = to_float(x[0]), b = to_float(x[sweep.middle_offset]), c = to_float(x[sweep.last_offset]);
  return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}

// Computes: each channel's mean and variance, into `saved` and `running`.
// Bytes:    x once.
template <class T, int N>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    batch_norm_statistics(ChannelSweep sweep, SweepScratch scratch, BatchNormArgs args) {
  const Sweeper<N> sweeper(sweep);
  const T* x = static_cast<const T*>(args.x);
  Floats<N> shift, sum, squares;
#pragma unroll
  for (int i = 0; i < N; ++i) shift[i] = typical_value(sweep, x, sweeper.channel(i));

  const auto load = [&](std::int64_t at) {
    RawPack<T, N> raw;
    raw.load(x + at);
    return raw;
  };
  sweeper.template visit<8, Direction::forward>(load, [&](std::int64_t, const RawPack<T, N>& raw) {
    const Floats<N> values = raw.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const float difference = values[i] - shift[i];
      sum[i] += difference;
      squares[i] += difference * difference;
    }
  });

  sweeper.total(sum, squares, scratch, [&](int channel, float total, float total_squares) {
    const float offset = total / sweep.count, spread = total_squares / sweep.count - offset * offset;
    const float mean = typical_value(sweep, x, channel) + offset, variance = spread < 0 ? 0 : spread;
    const float unbiased = variance * (sweep.count / fmaxf(sweep.count - 1, 1));
    args.saved[channel] = mean;
    args.saved[sweep.channels + channel] = 1 / sqrtf(variance + args.epsilon);
    args.running[channel] += args.momentum * (mean - args.running[channel]);
    args.running[sweep.channels + channel] += args.momentum * (unbiased - args.running[sweep.channels + channel]);
  });
}

// Computes: y = activation(normalized x + add).
// Bytes:    x, add and y once.
template <class T, int N>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    batch_norm_apply(ChannelSweep sweep, BatchNormArgs args) {
  const Sweeper<N> sweeper(sweep);
  const Normalizer<N> normalizer = saved_normalizer(sweep, sweeper, args);

  struct Loaded {
    RawPack<T, N> x, add;
  };
  const auto load = [&](std::int64_t at) {
    Loaded loaded;
    loaded.x.load(static_cast<const T*>(args.x) + at);
    if (args.add != nullptr) loaded.add.load(static_cast<const T*>(args.add) + at);
    return loaded;
  };
  sweeper.template visit<6, Direction::backward>(load, [&](std::int64_t at, const Loaded& loaded) {
    const Floats<N> x = loaded.x.widen(), add = loaded.add.widen();
    Floats<N> y;
#pragma unroll
    for (int i = 0; i < N; ++i) y[i] = args.range.clamp(normalizer(i, x[i]) + add[i]);
    store_rounded(static_cast<T*>(args.y) + at, y);
  });
}

// One position's inputs to the backward pass. Only a residual's activation needs the stored y.
template <class T, int N, bool kResidual>
struct BackwardInputs {
  RawPack<T, N> x, dy, dy_other, y;

  __device__ static bool activated(const BatchNormBackwardArgs& args) {
    return args.range.low > -LinearRange::kUnbounded;
  }

  __device__ static BackwardInputs load(const BatchNormBackwardArgs& args, std::int64_t at) {
    BackwardInputs inputs;
    inputs.x.load(static_cast<const T*>(args.x) + at);
    inputs.dy.load(static_cast<const T*>(args.dy) + at);
    if (args.dy_other != nullptr) inputs.dy_other.load(static_cast<const T*>(args.dy_other) + at);
    if (kResidual && activated(args)) inputs.y.load(static_cast<const T*>(args.y) + at);
    return inputs;
  }

  // The gradient that passes the activation.
  __device__ Floats<N> gradient(const BatchNormBackwardArgs& args, const Normalizer<N>& normalizer) const {
    Floats<N> g = dy.widen();
    if (args.dy_other != nullptr) {
      const Floats<N> other = dy_other.widen();
#pragma unroll
      for (int i = 0; i < N; ++i) g[i] += other[i];
    }
    if (!activated(args)) return g;
    Floats<N> output = kResidual ? y.widen() : x.widen();
    if constexpr (!kResidual) {
#pragma unroll
      for (int i = 0; i < N; ++i) output[i] = normalizer(i, output[i]);
      output = RawPack<T, N>::rounded(output).widen();
    }
#pragma unroll
    for (int i = 0; i < N; ++i) g[i] = output[i] > args.range.low && output[i] < args.range.high ? g[i] : 0;
    return g;
  }
};

// Computes: d_bias, d_gain and, for a residual, d_add.
// Bytes:    x, dy and dy_other once; for a residual also y and d_add.
template <class T, int N, bool kResidual>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    batch_norm_backward_reduce(ChannelSweep sweep, SweepScratch scratch, BatchNormBackwardArgs args) {
  using Inputs = BackwardInputs<T, N, kResidual>;
  const Sweeper<N> sweeper(sweep);
  const Normalizer<N> normalizer = saved_normalizer(sweep, sweeper, args);
  Floats<N> sum, moment;

  const auto load = [&](std::int64_t at) { return Inputs::load(args, at); };
  sweeper.template visit<kResidual ? 3 : 4, Direction::forward>(load, [&](std::int64_t at, const Inputs& inputs) {
    Floats<N> g = inputs.gradient(args, normalizer);
    if constexpr (kResidual) {
      // The second pass reads the rounded value, so the sums must be of that.
      const auto rounded = RawPack<T, N>::rounded(g);
      rounded.store(static_cast<T*>(args.d_add) + at);
      g = rounded.widen();
    }
    const Floats<N> x = inputs.x.widen();
#pragma unroll
    for (int i = 0; i < N; ++i) {
      sum[i] += g[i];
      moment[i] += g[i] * (x[i] - normalizer.mean[i]);
    }
  });

  sweeper.total(sum, moment, scratch, [&](int channel, float total, float total_moment) {
    args.d_bias[channel] = total;
    args.d_gain[channel] = total_moment * args.saved[sweep.channels + channel];
  });
}

// Computes: dx = gain / deviation * (g - mean of g - normalized x * mean of (g * normalized x)).
// Bytes:    x, dy, dy_other and dx once.
template <class T, int N>
__global__ void __launch_bounds__(ChannelSweep::kMaxThreads, 1)
    batch_norm_backward_apply(ChannelSweep sweep, BatchNormBackwardArgs args) {
  using Inputs = BackwardInputs<T, N, false>;
  const Sweeper<N> sweeper(sweep);
  const Normalizer<N> normalizer = saved_normalizer(sweep, sweeper, args);
  const float share = 1 / sweep.count;
  Floats<N> mean_g, slope;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const int channel = sweeper.channel(i);
    mean_g[i] = args.d_bias[channel] * share;
    slope[i] = args.d_gain[channel] * share * args.saved[sweep.channels + channel];
  }

  const auto load = [&](std::int64_t at) { return Inputs::load(args, at); };
  sweeper.template visit<3, Direction::backward>(load, [&](std::int64_t at, const Inputs& inputs) {
    const Floats<N> g = inputs.gradient(args, normalizer), x = inputs.x.widen();
    Floats<N> dx;
#pragma unroll
    for (int i = 0; i < N; ++i)
      dx[i] = normalizer.scale[i] * (g[i] - mean_g[i] - (x[i] - normalizer.mean[i]) * slope[i]);
    store_rounded(static_cast<T*>(args.dx) + at, dx);
  });
}

// d_add already holds the gradient that passed the activation, so the second pass reads one tensor for three.
BatchNormBackwardArgs after_residual(BatchNormBackwardArgs args) {
  args.dy = args.d_add;
  args.dy_other = nullptr;
  args.range = {};
  return args;
}

}  // namespace

void batch_norm(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch, const BatchNormArgs& args) {
  with_pack(sweep.type, sweep.pack > 1, [&](auto zero, auto size) {
    using T = decltype(zero);
    constexpr int N = decltype(size)::value;
    launch_sweep(batch_norm_statistics<T, N>, sweep, sweep.shared_bytes(), queue, scratch, args);
    launch_sweep(batch_norm_apply<T, N>, sweep, 0, queue, args);
  });
}

void batch_norm_backward(const Queue& queue, const ChannelSweep& sweep, SweepScratch scratch,
                         const BatchNormBackwardArgs& args) {
  with_pack(sweep.type, sweep.pack > 1, [&](auto zero, auto size) {
    using T = decltype(zero);
    constexpr int N = decltype(size)::value;
    const bool residual = args.d_add != nullptr;
    launch_sweep(residual ? batch_norm_backward_reduce<T, N, true> : batch_norm_backward_reduce<T, N, false>, sweep,
                 sweep.shared_bytes(), queue, scratch, args);
    launch_sweep(batch_norm_backward_apply<T, N>, sweep, 0, queue, residual ? after_residual(args) : args);
  });
}

}  // namespace gpubench::kernels
