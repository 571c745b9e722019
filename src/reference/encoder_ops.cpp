#include <algorithm>
#include <numbers>

#include "reference/estimates.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// Of the standard normal distribution.
double share_below(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double density(double x) { return std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2; }

struct RowStatistics {
  double mean = 0, deviation = 0, inverse = 0;
  double roundoff = 0;  // Relative, of a sum over the row.

  // A mean that is large beside the deviation costs digits, however the variance is computed.
  double normalized_error() const { return roundoff * (1 + std::abs(mean) * inverse); }
};

RowStatistics row_statistics(DeviceTensor& x, std::int64_t row, std::int64_t width, double epsilon) {
  const auto count = static_cast<double>(width);
  double mean = 0;
  for (std::int64_t c = 0; c < width; ++c) mean += x(row, c) / count;
  double variance = 0;
  for (std::int64_t c = 0; c < width; ++c) variance += (x(row, c) - mean) * (x(row, c) - mean) / count;
  return {mean, std::sqrt(variance), 1 / std::sqrt(variance + epsilon), (32 + 4 * std::sqrt(count)) * kFloatRoundoff};
}

// A layer norm's x, less the mean and over the deviation that the forward pass saved.
class Normalized {
 public:
  Normalized(const Expectations& out, const LayerNormBackward& op) : x_(out.read(op.x)), saved_(out.read(op.saved)) {}

  double operator()(std::int64_t row, std::int64_t column) { return (x_(row, column) - saved_(row, 0)) * inverse(row); }
  double inverse(std::int64_t row) { return saved_(row, 1); }
  double offset(std::int64_t row) { return std::abs(saved_(row, 0)) * inverse(row); }

 private:
  DeviceTensor x_, saved_;
};

void expect_parameter_gradients(Expectations& out, const LayerNormBackward& op) {
  Normalized normalized(out, op);
  DeviceTensor dy = out.read(op.dy);
  const std::int64_t rows = out[op.x].rows();
  for (const std::int64_t column : out.sample(op.d_gain, rows)) {
    Sum plain;
    Sum weighted;
    Sum offsets;
    for (std::int64_t row = 0; row < rows; ++row) {
      plain.add(dy(row, column));
      weighted.add(dy(row, column) * normalized(row, column));
      offsets.add(dy(row, column) * normalized.offset(row));
    }
    Estimate d_gain = weighted.rounded();
    d_gain.error += 8 * kFloatRoundoff * (d_gain.scale + offsets.scale());
    out.add(op.d_gain, column, d_gain);
    out.add(op.d_bias, column, plain.rounded());
  }
}

}  // namespace

Estimate activated(Activation activation, const Estimate& x) {
  if (activation == Activation::none) return x;
  if (activation == Activation::relu) return {std::max(x.value, 0.0), x.error, x.scale};
  if (activation == Activation::relu6) return {std::clamp(x.value, 0.0, 6.0), x.error, x.scale};
  constexpr double kSteepestSlope = 1.13;
  // For a negative x, 1 + erf cancels: the error follows x, not the result.
  const Estimate y = in_fp32(x.value * share_below(x.value), std::abs(x.value));
  return {y.value, y.error + kSteepestSlope * x.error, std::max(x.scale, y.scale)};
}

void expect(Expectations& out, const Unfold& op) {
  DeviceTensor x = out.read(op.x);
  const Shape& stored = out[op.x].shape;
  const bool sequences = stored.size() == 3;
  const Shape images = sequences ? Shape{stored[0], stored[2], 1, stored[1]} : stored;
  const Shape places{images[0], 1, (images[2] - op.height) / op.stride + 1,
                     (images[3] - op.width + op.pad + op.pad) / op.stride + 1};
  const Shape window{1, images[1], op.height, op.width};
  const std::int64_t columns = out[op.out].columns();
  for (const std::int64_t i : out.sample(op.out)) {
    const ImageIndex place = image_index(places, i / columns);
    const ImageIndex tap = image_index(window, i % columns);
    const std::int64_t h = place.h * op.stride + tap.h;
    const std::int64_t w = place.w * op.stride + tap.w - op.pad;
    if (w < 0 || w >= images[3]) {
      out.add_exact(op.out, i, 0);
    } else {
      out.add_exact(op.out, i, sequences ? x(place.n * images[3] + w, tap.c) : x(place.n, tap.c, h, w));
    }
  }
}

void expect(Expectations& out, const AddPositions& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor table = out.read(op.table);
  std::optional<DeviceTensor> first = out.read_if(op.first);
  const std::int64_t width = out[op.out].columns();
  const std::int64_t tokens = out[op.table].rows();
  for (const std::int64_t i : out.sample(op.out)) {
    const std::int64_t row = i / width;
    const std::int64_t inserted = first ? row / tokens + 1 : 0;
    const double own = first && row % tokens == 0 ? (*first)[i % width] : x(row - inserted, i % width);
    const double sum = own + table(row % tokens, i % width);
    out.add(op.out, i, in_fp32(sum, std::abs(sum)));
  }
}

void expect(Expectations& out, const AddPositionsBackward& op) {
  DeviceTensor dy = out.read(op.dy);
  const std::int64_t width = out[op.dy].columns();
  const std::int64_t tokens = out[op.d_table].rows();
  const std::int64_t sequences = out[op.dy].rows() / tokens;
  for (const std::int64_t i : out.sample(op.dx)) {
    out.add_exact(op.dx, i, dy[i + (i / width / (tokens - 1) + 1) * width]);
  }
  for (const TensorId gradient : {op.d_first, op.d_table}) {
    for (const std::int64_t i : out.sample(gradient, sequences)) {
      Sum sum;
      for (std::int64_t s = 0; s < sequences; ++s) sum.add(dy[s * tokens * width + i]);
      out.add(gradient, i, sum.rounded());
    }
  }
}

void expect(Expectations& out, const LayerNorm& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor gain = out.read(op.gain);
  DeviceTensor bias = out.read(op.bias);
  const std::int64_t width = out[op.x].columns();
  for (const std::int64_t i : out.sample(op.y, width)) {
    const std::int64_t row = i / width;
    const std::int64_t c = i % width;
    const RowStatistics stats = row_statistics(x, row, width, op.epsilon);
    const double normalized = (x[i] - stats.mean) * stats.inverse;
    const double reach = std::abs(gain[c]) * (1 + std::abs(normalized));
    Estimate y = in_fp32(gain[c] * normalized + bias[c], reach + std::abs(bias[c]));
    y.error += reach * stats.normalized_error();
    out.add(op.y, i, y);
    if (!op.saved) continue;
    const double spread = std::abs(stats.mean) + stats.deviation;
    out.add(op.saved, 2 * row, {stats.mean, stats.roundoff * spread, spread});
    out.add(op.saved, 2 * row + 1, {stats.inverse, stats.normalized_error() * stats.inverse, stats.inverse});
  }
}

void expect(Expectations& out, const LayerNormBackward& op) {
  expect_parameter_gradients(out, op);
  Normalized normalized(out, op);
  DeviceTensor gain = out.read(op.gain);
  DeviceTensor dy = out.read(op.dy);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  const std::int64_t width = out[op.x].columns();
  for (const std::int64_t i : out.sample(op.dx, width)) {
    const std::int64_t row = i / width;
    Sum plain;
    Sum weighted;
    for (std::int64_t c = 0; c < width; ++c) {
      plain.add(dy(row, c) * gain[c]);
      weighted.add(dy(row, c) * gain[c] * normalized(row, c));
    }
    const double g = dy[i] * gain[i % width];
    const double own = normalized(row, i % width);
    const double offset = normalized.offset(row);
    const double through_row = (plain.value() + own * weighted.value()) / plain.count();
    const double row_scale = (plain.scale() + (std::abs(own) + offset) * weighted.scale()) / plain.count();
    const double weighted_error = weighted.rounded().error + offset * plain.rounded().error;
    const double added = add ? (*add)[i] : 0;
    const double inverse = normalized.inverse(row);
    Estimate dx = in_fp32(inverse * (g - through_row) + added, inverse * (std::abs(g) + row_scale) + std::abs(added));
    dx.error += inverse * (plain.rounded().error + std::abs(own) * weighted_error) / plain.count();
    out.add(op.dx, i, dx);
  }
}

void expect(Expectations& out, const Gelu& op) {
  DeviceTensor x = out.read(op.x);
  for (const std::int64_t i : out.sample(op.y)) out.add(op.y, i, activated(Activation::gelu, {x[i]}));
}

void expect(Expectations& out, const ActivationBackward& op) {
  DeviceTensor x = out.read(op.x);
  DeviceTensor dy = out.read(op.dy);
  for (const std::int64_t i : out.sample(op.dx)) {
    if (op.activation == Activation::relu) {
      out.add(op.dx, i, {x[i] > 0 ? dy[i] : 0});
    } else {
      out.add(op.dx, i, in_fp32(dy[i] * (share_below(x[i]) + x[i] * density(x[i])), 2 * std::abs(dy[i])));
    }
  }
}

void expect(Expectations& out, const FirstRows& op) {
  DeviceTensor x = out.read(op.x);
  const std::int64_t width = out[op.x].columns();
  const std::int64_t tokens = out[op.x].rows() / out[op.out].rows();
  for (const std::int64_t i : out.sample(op.out)) out.add_exact(op.out, i, x(i / width * tokens, i % width));
}

void expect(Expectations& out, const FirstRowsBackward& op) {
  DeviceTensor dy = out.read(op.dy);
  const std::int64_t width = out[op.dx].columns();
  const std::int64_t tokens = out[op.dx].rows() / out[op.dy].rows();
  for (const std::int64_t i : out.sample(op.dy)) out.add_exact(op.dx, i / width * tokens * width + i % width, dy[i]);
  for (const std::int64_t i : out.sample(op.dx)) {
    if (i / width % tokens != 0) out.add_exact(op.dx, i, 0);
  }
}

}  // namespace gpubench::reference
