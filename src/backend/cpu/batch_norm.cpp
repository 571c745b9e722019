// Batch normalisation with its add and activation fused in: two passes forward and two backward.
#include <cmath>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "backend/cpu/images.hpp"
#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {
namespace {

// Tiles of whole pixels. With per-channel values repeated to a tile's width, one flat loop serves any channel count.
struct Tiling {
  std::int64_t channels, pixels;
  std::int64_t width = std::max<std::int64_t>(kTile / 2 / channels, 1) * channels;

  explicit Tiling(const Images& images) : channels(images.channels), pixels(images.pixels()) {}
  std::int64_t elements() const { return pixels * channels; }
  std::int64_t grain() const { return grain_for(width) * width; }

  template <class Value>
  std::vector<float> repeat(const Value& value_of_channel) const {
    std::vector<float> values(width);
    for (std::int64_t c = 0; c < channels; ++c) values[c] = static_cast<float>(value_of_channel(c));
    for (std::int64_t i = channels; i < width; ++i) values[i] = values[i - channels];
    return values;
  }
};

// Two sums for each channel.
struct ChannelSums {
  std::vector<double> first, second;
};

// One thread's two sums, each of a tile's width. Its floats are emptied into doubles every few tiles: behind a
// pooling layer a whole image has one gradient, and equal terms all round the same way.
class ChannelAccumulator {
 public:
  explicit ChannelAccumulator(std::int64_t width) : width_(width), recent_(2 * width), totals_(2 * width) {}

  float* first() { return recent_.data(); }
  float* second() { return recent_.data() + width_; }

  void end_tile() {
    if (++tiles_ % kTilesInFloat != 0) return;
    float* recent = recent_.data();
    double* totals = totals_.data();
#pragma omp simd
    for (std::int64_t i = 0; i < 2 * width_; ++i) totals[i] += std::exchange(recent[i], 0.0F);
  }

  void add_to(ChannelSums& sums) const {
    const auto channels = static_cast<std::int64_t>(sums.first.size());
    for (std::int64_t pixel = 0; pixel < width_; pixel += channels) {
      for (std::int64_t c = 0; c < channels; ++c) {
        sums.first[c] += totals_[pixel + c] + recent_[pixel + c];
        sums.second[c] += totals_[width_ + pixel + c] + recent_[width_ + pixel + c];
      }
    }
  }

 private:
  static constexpr int kTilesInFloat = 8;
  std::int64_t width_, tiles_ = 0;
  std::vector<float> recent_;
  std::vector<double> totals_;
};

// add(range, accumulator) adds the tiles of the range.
template <class Add>
ChannelSums sum_channels(const Tiling& tiling, const Add& add) {
  std::vector<std::optional<ChannelAccumulator>> parts(thread_count());
  split_over_threads(tiling.elements(), tiling.grain(), [&](int part, Range range) {
    ChannelAccumulator own(tiling.width);
    vectorized([&] { add(range, own); });
    parts[part] = std::move(own);
  });
  ChannelSums sums{std::vector<double>(tiling.channels), std::vector<double>(tiling.channels)};
  for (const std::optional<ChannelAccumulator>& part : parts) {
    if (part) part->add_to(sums);
  }
  return sums;
}

// Where the activation is the identity.
struct LinearRange {
  float low, high;
};

LinearRange linear_range(Activation activation) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return {activation == Activation::none ? -kInfinity : 0, activation == Activation::relu6 ? 6 : kInfinity};
}

double inverse_deviation(double variance) { return 1 / std::sqrt(variance + BatchNorm::kEpsilon); }

struct Forward {
  Tiling tiling;
  Reals x, add, y;
  const float *gain, *bias;
  float *running, *saved;
  LinearRange linear;

  // Near each channel's mean, so that the squares about it do not cancel: the mean of a few spread-out pixels.
  std::vector<float> pivots() const {
    const std::int64_t count = std::min<std::int64_t>(tiling.pixels, 8);
    std::vector<double> sums(tiling.channels);
    Reader reader(x);
    for (std::int64_t i = 0; i < count; ++i) {
      const float* pixel = reader.read(row_range((2 * i + 1) * tiling.pixels / (2 * count + 1), tiling.channels));
      for (std::int64_t c = 0; c < tiling.channels; ++c) sums[c] += pixel[c];
    }
    return tiling.repeat([&](std::int64_t c) { return sums[c] / count; });
  }

  void update_statistics() const {
    const std::vector<float> pivot = pivots();
    const ChannelSums sums =
        sum_channels(tiling, [&, about = pivot.data()](Range range, ChannelAccumulator& accumulator) {
          float *sum = accumulator.first(), *squares = accumulator.second();
          Reader reader(x);
          for_each_tile(range, tiling.width, [&](Range tile) {
            const float* in = reader.read(tile);
#pragma omp simd
            for (std::int64_t i = 0; i < tile.size(); ++i) {
              const float distance = in[i] - about[i];
              sum[i] += distance;
              squares[i] += distance * distance;
            }
            accumulator.end_tile();
          });
        });
    const auto count = static_cast<double>(tiling.pixels);
    for (std::int64_t c = 0, channels = tiling.channels; c < channels; ++c) {
      const double shift = sums.first[c] / count, mean = pivot[c] + shift;
      const double variance = std::max(sums.second[c] / count - shift * shift, 0.0);
      saved[c] = static_cast<float>(mean);
      saved[channels + c] = static_cast<float>(inverse_deviation(variance));
      running[c] += BatchNorm::kMomentum * (mean - running[c]);
      running[channels + c] += BatchNorm::kMomentum * (variance * count / (count - 1) - running[channels + c]);
    }
  }

  void normalize(Range range, const float* mean, const float* scale, const float* shift) const {
    Reader x_reader(x), add_reader(add);
    Writer writer(y);
    for_each_tile(range, tiling.width, [&, low = linear.low, high = linear.high](Range tile) {
      const float *in = x_reader.read(tile), *other = add_reader.read(tile);
      float* out = writer.open(tile);
#pragma omp simd
      for (std::int64_t i = 0; i < tile.size(); ++i) {
        const float value = (in[i] - mean[i]) * scale[i] + shift[i] + other[i];
        const float floored = value < low ? low : value;  // In this order NaN stays NaN.
        out[i] = floored > high ? high : floored;
      }
      writer.commit();
    });
  }

  void operator()(std::byte* /*scratch*/) const {
    update_statistics();
    const auto mean = tiling.repeat([&](std::int64_t c) { return saved[c]; });
    const auto scale = tiling.repeat([&](std::int64_t c) { return gain[c] * saved[tiling.channels + c]; });
    const auto shift = tiling.repeat([&](std::int64_t c) { return bias[c]; });
    parallel_for(tiling.elements(), tiling.grain(),
                 [&](Range range) { normalize(range, mean.data(), scale.data(), shift.data()); });
  }
};

struct Backward {
  Tiling tiling;
  Reals x, y, dy, dy_other, dx;
  Reals g;  // Between the passes it is kept in d_add, or else in dx.
  const float *gain, *saved;
  float *d_gain, *d_bias;
  LinearRange linear;

  void mask_and_sum(Range range, const float* mean, ChannelAccumulator& accumulator) const {
    float *sum = accumulator.first(), *moment = accumulator.second();
    Reader x_reader(x), y_reader(y), dy_reader(dy), other_reader(dy_other);
    Writer writer(g);
    for_each_tile(range, tiling.width, [&, low = linear.low, high = linear.high](Range tile) {
      const float *in = x_reader.read(tile), *out = y_reader.read(tile);
      const float *gradient = dy_reader.read(tile), *other = other_reader.read(tile);
      float* masked = writer.open(tile);
#pragma omp simd
      for (std::int64_t i = 0; i < tile.size(); ++i) {
        const float value = or_zero(out[i] > low, or_zero(out[i] < high, gradient[i] + other[i]));
        masked[i] = value;
        sum[i] += value;
        moment[i] += value * (in[i] - mean[i]);
      }
      writer.commit();
      accumulator.end_tile();
    });
  }

  void input_gradient(Range range, const float* mean, const float* scale, const float* offset,
                      const float* slope) const {
    Reader x_reader(x), g_reader(g);
    Writer writer(dx);
    for_each_tile(range, tiling.width, [&](Range tile) {
      const float *in = x_reader.read(tile), *masked = g_reader.read(tile);
      float* out = writer.open(tile);
#pragma omp simd
      for (std::int64_t i = 0; i < tile.size(); ++i) {
        out[i] = scale[i] * (masked[i] - offset[i] - slope[i] * (in[i] - mean[i]));
      }
      writer.commit();
    });
  }

  void operator()(std::byte* /*scratch*/) const {
    const float* inverse = saved + tiling.channels;
    const auto mean = tiling.repeat([&](std::int64_t c) { return saved[c]; });
    const ChannelSums sums = sum_channels(
        tiling, [&](Range range, ChannelAccumulator& accumulator) { mask_and_sum(range, mean.data(), accumulator); });
    for (std::int64_t c = 0; c < tiling.channels; ++c) {
      d_bias[c] = static_cast<float>(sums.first[c]);
      d_gain[c] = static_cast<float>(sums.second[c] * inverse[c]);
    }
    const auto count = static_cast<double>(tiling.pixels);
    const auto scale = tiling.repeat([&](std::int64_t c) { return gain[c] * inverse[c]; });
    const auto offset = tiling.repeat([&](std::int64_t c) { return sums.first[c] / count; });
    const auto slope = tiling.repeat([&](std::int64_t c) { return sums.second[c] * inverse[c] * inverse[c] / count; });
    parallel_for(tiling.elements(), tiling.grain(),
                 [&](Range range) { input_gradient(range, mean.data(), scale.data(), offset.data(), slope.data()); });
  }
};

}  // namespace

Step lower(const Context& context, const BatchNorm& op) {
  return {Forward{.tiling = Tiling(Images(context[op.x])),
                  .x = context.reals(op.x),
                  .add = context.reals(op.add),
                  .y = context.reals(op.y),
                  .gain = context.data<float>(op.gain),
                  .bias = context.data<float>(op.bias),
                  .running = context.data<float>(op.running),
                  .saved = context.data<float>(op.saved),
                  .linear = linear_range(op.activation)}};
}

Step lower(const Context& context, const BatchNormBackward& op) {
  return {Backward{.tiling = Tiling(Images(context[op.x])),
                   .x = context.reals(op.x),
                   .y = op.activation == Activation::none ? Reals{} : context.reals(op.y),
                   .dy = context.reals(op.dy),
                   .dy_other = context.reals(op.dy_other),
                   .dx = context.reals(op.dx),
                   .g = context.reals(op.d_add ? op.d_add : op.dx),
                   .gain = context.data<float>(op.gain),
                   .saved = context.data<float>(op.saved),
                   .d_gain = context.data<float>(op.d_gain),
                   .d_bias = context.data<float>(op.d_bias),
                   .linear = linear_range(op.activation)}};
}

}  // namespace gpubench::cpu
