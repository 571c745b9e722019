#include <algorithm>
#include <limits>

#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// One channel of a batch of images, as a list of values.
struct Channel {
  Shape shape;
  std::int64_t c;

  std::int64_t count() const { return shape[0] * shape[2] * shape[3]; }
  // The row-major index in the whole tensor of the channel's value number `i`.
  std::int64_t index(std::int64_t i) const {
    const std::int64_t pixels = shape[2] * shape[3];
    return (i / pixels * shape[1] + c) * pixels + i % pixels;
  }
  template <class Body>
  void for_each(const Body& body) const {
    for (std::int64_t n = 0; n < shape[0]; ++n) {
      for (std::int64_t h = 0; h < shape[2]; ++h) {
        for (std::int64_t w = 0; w < shape[3]; ++w) body(ImageIndex{n, c, h, w});
      }
    }
  }
  std::vector<std::int64_t> sample(const Expectations& out) const {
    constexpr std::int64_t kAsIfThisManyTerms = 1 << 14;  // Every sampled channel takes a share of the effort.
    std::vector<std::int64_t> indices = out.sample(Shape{shape[0], shape[2], shape[3]}, kAsIfThisManyTerms);
    for (std::int64_t& i : indices) i = index(i);
    return indices;
  }
};

std::vector<Channel> sample_channels(const Expectations& out, const Shape& shape, std::int64_t reads_per_value) {
  std::vector<Channel> channels;
  for (const std::int64_t c : out.sample(Shape{shape[1]}, reads_per_value * Channel{shape, 0}.count())) {
    channels.push_back({shape, c});
  }
  return channels;
}

double upper_corner(Activation activation) {
  return activation == Activation::relu6 ? 6 : std::numeric_limits<double>::infinity();
}

struct Statistics {
  double mean = 0, variance = 0;
  double roundoff = 0;  // Relative, of a sum over the channel.

  double inverse_deviation() const { return 1 / std::sqrt(variance + BatchNorm::kEpsilon); }
  // A mean that is large beside the deviation costs digits, however the variance is computed.
  double normalized_error() const { return roundoff * (1 + std::abs(mean) * inverse_deviation()); }
};

Statistics batch_statistics(DeviceTensor& x, const Channel& channel) {
  const auto count = static_cast<double>(channel.count());
  const double origin = x(0, channel.c, 0, 0);
  double sum = 0;
  double squares = 0;
  channel.for_each([&](const ImageIndex& at) {
    const double offset = x(at.n, at.c, at.h, at.w) - origin;
    sum += offset;
    squares += offset * offset;
  });
  return {origin + sum / count, (squares - sum * sum / count) / count, (32 + 4 * std::sqrt(count)) * kFloatRoundoff};
}

void expect_statistics(Expectations& out, const BatchNorm& op, const Channel& channel, const Statistics& batch) {
  DeviceTensor running = out.read(op.running);
  const auto count = static_cast<double>(channel.count());
  const std::int64_t second = channel.shape[1] + channel.c;
  const double spread = std::abs(batch.mean) + std::sqrt(batch.variance);
  const double inverse = batch.inverse_deviation();
  out.add(op.saved, channel.c, {batch.mean, batch.roundoff * spread, spread});
  out.add(op.saved, second, {inverse, batch.normalized_error() * inverse, inverse});

  const auto expect_moved = [&](std::int64_t index, double target, double error) {
    Estimate moved = in_fp32(running[index] + BatchNorm::kMomentum * (target - running[index]),
                             std::abs(running[index]) + std::abs(target));
    moved.error += BatchNorm::kMomentum * error;
    out.add(op.running, index, moved);
  };
  const double unbiased = count / (count - 1);
  expect_moved(channel.c, batch.mean, batch.roundoff * spread);
  expect_moved(second, batch.variance * unbiased, 2 * batch.normalized_error() * unbiased / (inverse * inverse));
}

// The gradient that passes back through the activation.
class PassedGradient {
 public:
  PassedGradient(const Expectations& out, const BatchNormBackward& op)
      : activation_(op.activation), y_(out.read(op.y)), dy_(out.read(op.dy)), other_(out.read_if(op.dy_other)) {}

  double operator()(const ImageIndex& at) {
    if (activation_ != Activation::none) {
      const double y = y_(at.n, at.c, at.h, at.w);
      if (y <= 0 || y >= upper_corner(activation_)) return 0;
    }
    return dy_(at.n, at.c, at.h, at.w) + (other_ ? (*other_)(at.n, at.c, at.h, at.w) : 0);
  }

 private:
  Activation activation_;
  DeviceTensor y_, dy_;
  std::optional<DeviceTensor> other_;
};

// Calls body(tap, h, w) for each input position in the window of output (p, q).
template <class Body>
void for_each_in_window(const Shape& input, std::int64_t p, std::int64_t q, const Body& body) {
  for (int tap = 0; tap < MaxPool::kWindow * MaxPool::kWindow; ++tap) {
    const std::int64_t h = p * MaxPool::kStride - MaxPool::kPad + tap / MaxPool::kWindow;
    const std::int64_t w = q * MaxPool::kStride - MaxPool::kPad + tap % MaxPool::kWindow;
    if (h >= 0 && h < input[2] && w >= 0 && w < input[3]) body(tap, h, w);
  }
}

}  // namespace

void expect(Expectations& out, const BatchNorm& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor gain = out.read(op.gain);
  DeviceTensor bias = out.read(op.bias);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  for (const Channel& channel : sample_channels(out, out[op.x].shape, 1)) {
    const std::int64_t c = channel.c;
    const Statistics stats = batch_statistics(x, channel);
    expect_statistics(out, op, channel, stats);
    for (const std::int64_t i : channel.sample(out)) {
      const double normalized = (x[i] - stats.mean) * stats.inverse_deviation();
      const double added = add ? (*add)[i] : 0;
      const double reach = std::abs(gain[c]) * (1 + std::abs(normalized));
      Estimate y = in_fp32(gain[c] * normalized + bias[c] + added, reach + std::abs(bias[c]) + std::abs(added));
      y.error += reach * stats.normalized_error();
      if (op.activation != Activation::none) y.value = std::clamp(y.value, 0.0, upper_corner(op.activation));
      out.add(op.y, i, y);
    }
  }
}

void expect(Expectations& out, const BatchNormBackward& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor gain = out.read(op.gain);
  DeviceTensor saved = out.read(op.saved);
  PassedGradient passed(out, op);
  const double g_roundoff = op.dy_other ? unit_roundoff(out[op.dx].dtype) : 0;
  for (const Channel& channel : sample_channels(out, out[op.x].shape, 4)) {
    const double mean = saved(0, channel.c);
    const double inverse = saved(1, channel.c);
    Sum plain;
    Sum weighted;
    channel.for_each([&](const ImageIndex& at) {
      const double g = passed(at);
      plain.add(g);
      weighted.add(g * (x(at.n, at.c, at.h, at.w) - mean) * inverse);
    });
    const double offset = std::abs(mean) * inverse;
    Estimate d_bias = plain.rounded();
    Estimate d_gain = weighted.rounded();
    d_gain.error += offset * d_bias.error + (3 * g_roundoff + 8 * kFloatRoundoff) * d_gain.scale;
    d_bias.error += 3 * g_roundoff * d_bias.scale;
    out.add(op.d_bias, channel.c, d_bias);
    out.add(op.d_gain, channel.c, d_gain);

    const double factor = gain[channel.c] * inverse;
    for (const std::int64_t i : channel.sample(out)) {
      const double g = passed(image_index(channel.shape, i));
      const double normalized = (x[i] - mean) * inverse;
      const double through_batch = (d_bias.value + normalized * d_gain.value) / plain.count();
      const double batch_scale = (d_bias.scale + (std::abs(normalized) + offset) * d_gain.scale) / plain.count();
      Estimate dx = in_fp32(factor * (g - through_batch), std::abs(factor) * (std::abs(g) + batch_scale));
      dx.error += std::abs(factor) *
                  (g_roundoff * std::abs(g) + (d_bias.error + std::abs(normalized) * d_gain.error) / plain.count());
      out.add(op.dx, i, dx);
      if (op.d_add) out.add(op.d_add, i, in_fp32(g, std::abs(g)));
    }
  }
}

void expect(Expectations& out, const MaxPool& op) {
  DeviceTensor x = out.read(op.x);
  for (const std::int64_t i : out.sample(op.y)) {
    const ImageIndex at = image_index(out[op.y].shape, i);
    double largest = -std::numeric_limits<double>::infinity();
    int choice = 0;
    for_each_in_window(out[op.x].shape, at.h, at.w, [&](int tap, std::int64_t h, std::int64_t w) {
      if (x(at.n, at.c, h, w) <= largest) return;
      largest = x(at.n, at.c, h, w);
      choice = tap;
    });
    out.add_exact(op.y, i, largest);
    if (op.choice) out.add_exact(op.choice, i, choice);
  }
}

void expect(Expectations& out, const MaxPoolBackward& op) {
  DeviceTensor dy = out.read(op.dy);
  DeviceTensor choice = out.read(op.choice);
  const Shape& pooled = out[op.dy].shape;
  for (const std::int64_t i : out.sample(op.dx)) {
    const ImageIndex at = image_index(out[op.dx].shape, i);
    Sum sum;
    for (std::int64_t p = at.h / MaxPool::kStride; p <= at.h / MaxPool::kStride + 1 && p < pooled[2]; ++p) {
      for (std::int64_t q = at.w / MaxPool::kStride; q <= at.w / MaxPool::kStride + 1 && q < pooled[3]; ++q) {
        for_each_in_window(out[op.dx].shape, p, q, [&](int tap, std::int64_t h, std::int64_t w) {
          if (h == at.h && w == at.w && choice(at.n, at.c, p, q) == tap) sum.add(dy(at.n, at.c, p, q));
        });
      }
    }
    out.add(op.dx, i, sum.rounded());
  }
}

void expect(Expectations& out, const AveragePool& op) {
  DeviceTensor x = out.read(op.x);
  const std::int64_t pixels = out[op.x].elements() / out[op.y].elements();
  for (const std::int64_t i : out.sample(op.y, pixels)) {
    Sum sum;
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel) sum.add(x[i * pixels + pixel] / static_cast<double>(pixels));
    out.add(op.y, i, sum.rounded());
  }
}

void expect(Expectations& out, const AveragePoolBackward& op) {
  DeviceTensor dy = out.read(op.dy);
  const std::int64_t pixels = out[op.dx].elements() / out[op.dy].elements();
  for (const std::int64_t i : out.sample(op.dx)) {
    const double share = dy[i / pixels] / static_cast<double>(pixels);
    out.add(op.dx, i, in_fp32(share, std::abs(share)));
  }
}

}  // namespace gpubench::reference
