#include <algorithm>
#include <cmath>

#include "graph/describe.hpp"
#include "reference/estimates.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {
namespace {

// Each element of each pass is a sum of x * w, y * w or x * y over the triples that the forward pass joins.
class ConvSums {
 public:
  ConvSums(const Expectations& out, const Conv& op)
      : op_(op),
        size_(graph::size_of(out.graph(), op)),
        group_channels_(size_.channels / size_.groups),
        group_filters_(size_.filters / size_.groups),
        x_(out.read(op.x)),
        w_(out.read(op.w)),
        y_(out.read(op.y)) {}

  Sum forward(const ImageIndex& at) {
    Sum sum;
    const std::int64_t first_channel = at.c / group_filters_ * group_channels_;
    for_each_tap([&](std::int64_t r, std::int64_t s) {
      const std::int64_t h = at.h * op_.stride - op_.pad + r;
      const std::int64_t w = at.w * op_.stride - op_.pad + s;
      if (!inside(h, w)) return;
      for (std::int64_t c = 0; c < group_channels_; ++c) sum.add(x_(at.n, first_channel + c, h, w) * w_(at.c, c, r, s));
    });
    return sum;
  }

  Sum data(const ImageIndex& at) {
    Sum sum;
    const std::int64_t first_filter = at.c / group_channels_ * group_filters_;
    for_each_tap([&](std::int64_t r, std::int64_t s) {
      const std::int64_t down = at.h + op_.pad - r;
      const std::int64_t across = at.w + op_.pad - s;
      if (down < 0 || across < 0 || down % op_.stride != 0 || across % op_.stride != 0) return;
      const std::int64_t p = down / op_.stride;
      const std::int64_t q = across / op_.stride;
      if (p >= size_.out_height || q >= size_.out_width) return;
      for (std::int64_t k = first_filter; k < first_filter + group_filters_; ++k) {
        sum.add(y_(at.n, k, p, q) * w_(k, at.c % group_channels_, r, s));
      }
    });
    return sum;
  }

  Sum filter(const ImageIndex& at) {
    Sum sum;
    const std::int64_t channel = at.n / group_filters_ * group_channels_ + at.c;
    for (std::int64_t n = 0; n < size_.batch; ++n) {
      for (std::int64_t p = 0; p < size_.out_height; ++p) {
        for (std::int64_t q = 0; q < size_.out_width; ++q) {
          const std::int64_t h = p * op_.stride - op_.pad + at.h;
          const std::int64_t w = q * op_.stride - op_.pad + at.w;
          if (inside(h, w)) sum.add(x_(n, channel, h, w) * y_(n, at.n, p, q));
        }
      }
    }
    return sum;
  }

 private:
  template <class Body>
  void for_each_tap(const Body& body) const {
    for (std::int64_t r = 0; r < size_.kernel_height; ++r) {
      for (std::int64_t s = 0; s < size_.kernel_width; ++s) body(r, s);
    }
  }
  bool inside(std::int64_t h, std::int64_t w) const { return h >= 0 && h < size_.height && w >= 0 && w < size_.width; }

  Conv op_;
  graph::ConvSize size_;
  std::int64_t group_channels_, group_filters_;
  DeviceTensor x_, w_, y_;
};

// Each partial sum is rounded as it is added, and those errors add like a random walk of about 0.3 roundings a step.
double reduction_error(const Sum& sum, DType type) {
  constexpr double kMostParts = 256;
  return 1.5 * std::sqrt(std::min(sum.count(), kMostParts)) * (unit_roundoff(type) * sum.scale() + smallest_step(type));
}

// Winograd and FFT spread their roundings over a whole tile, so this follows the largest sum around. Going back
// from the transform magnifies them by the root mean square of its coefficients, at the worst place in the tile.
double transform_error(const Numerics& numerics, DType type, Math math, std::int64_t terms, double largest) {
  if (numerics.winograd_tile == 0 && !numerics.fft) return 0;
  const double gain = numerics.winograd_tile == 6 ? 32 : numerics.winograd_tile == 4 ? 2 : 1;
  // Both transformed operands and their product may be stored in the op's type.
  const double stored = math == Math::tf32 ? 0x1p-10 : unit_roundoff(type);
  const double walk = std::sqrt(static_cast<double>(terms));
  const double underflow = (3 + walk) * smallest_step(type);  // Of one operand, beside another of about 1.
  return gain * ((3 * stored + (16 + walk / 2) * kFloatRoundoff) * largest + underflow);
}

}  // namespace

void expect(Expectations& out, const Matmul& op) {
  const graph::MatmulSize size = graph::size_of(out.graph(), op);
  DeviceTensor a = out.read(op.a);
  DeviceTensor b = out.read(op.b);
  std::optional<DeviceTensor> bias = out.read_if(op.bias);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  for (const std::int64_t i : out.sample(op.out, size.k)) {
    const std::int64_t m = i / size.n;
    const std::int64_t n = i % size.n;
    Sum sum;
    for (std::int64_t k = 0; k < size.k; ++k) {
      sum.add((op.a_transposed ? a(k, m) : a(m, k)) * (op.b_transposed ? b(k, n) : b(n, k)));
    }
    if (bias) sum.add((*bias)[n]);
    if (add) sum.add((*add)[i]);
    Estimate estimate = sum.as_product(out[op.a].dtype, out[op.out].dtype, op.math);
    if (op.activation != Activation::none) estimate = rounded_to(out[op.out].dtype, estimate);
    out.add(op.out, i, activated(op.activation, estimate));
  }
}

void expect(Expectations& out, const Conv& op) {
  const TensorId result = graph::operands(op).writes.front();
  const Tensor& tensor = out[result];
  const std::int64_t filter_size = out[op.w].elements() / out[op.w].shape[0];
  const std::int64_t terms = op.pass == ConvPass::filter ? out[op.y].elements() / out[op.y].shape[1] : filter_size;
  const auto sum_at = op.pass == ConvPass::forward ? &ConvSums::forward
                      : op.pass == ConvPass::data  ? &ConvSums::data
                                                   : &ConvSums::filter;
  const graph::ConvSize size = graph::size_of(out.graph(), op);
  const std::int64_t unpadded_terms = op.pass == ConvPass::data ? terms * size.filters / size.channels : terms;
  ConvSums sums(out, op);
  std::optional<DeviceTensor> bias = out.read_if(op.bias);
  std::optional<DeviceTensor> add = out.read_if(op.add);
  const std::vector<std::int64_t> indices = out.sample(result, terms);
  std::vector<Estimate> estimates;
  double largest = 0, largest_unpadded = 0;
  for (const std::int64_t i : indices) {
    const ImageIndex at = image_index(tensor.shape, i);
    Sum sum = (sums.*sum_at)(at);
    // A transform also takes in the weights that meet only padding.
    const double padding = std::sqrt(static_cast<double>(unpadded_terms) / std::max(sum.count(), 1.0));
    largest_unpadded = std::max(largest_unpadded, padding * sum.scale());
    double stored_on_the_way = 0;
    const auto then_add = [&](double term) {
      stored_on_the_way += std::abs(sum.value());
      sum.add(term);
    };
    if (add) then_add((*add)[i]);
    if (bias) then_add((*bias)[at.c]);
    Estimate estimate = sum.as_product(tensor.dtype, tensor.dtype, op.math);
    estimate.error += unit_roundoff(tensor.dtype) * stored_on_the_way;
    if (out.numerics().reduced_precision_reduction) estimate.error += reduction_error(sum, tensor.dtype);
    largest = std::max(largest, estimate.scale);
    estimates.push_back(estimate);
  }
  // The first part is for a library that transforms without saying so. It is a tenth of what tf32 would cost.
  const double shared_error =
      0x1p-16 * largest + transform_error(out.numerics(), tensor.dtype, op.math, unpadded_terms, largest_unpadded);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    estimates[i].error += shared_error;
    out.add(result, indices[i], activated(op.activation, estimates[i]));
  }
}

}  // namespace gpubench::reference
