#include <algorithm>

#include "gpubench/quantize_block.hpp"
#include "graph/describe.hpp"
#include "reference/expectations.hpp"

namespace gpubench::reference {

void expect(Expectations& out, const Fill& op) {
  const DType type = out[op.out].dtype;
  const double largest = std::abs(op.values.scale) + std::abs(op.values.shift);
  const double step = is_quantized(type) ? 2 * largest / (levels_of(type) - 1) : 0;
  const Tensor part = graph::part_of(out.graph(), op).tensor;
  const std::int64_t columns = part.columns(), first = part.elements() / part.shape.front() * op.first_row;
  for (const std::int64_t at : out.sample(part.shape)) {
    const std::int64_t source = op.row_pitch != 0 ? at / columns * op.row_pitch + at % columns : at, i = first + at;
    if (is_integer(type)) {
      out.add_exact(op.out, i, op.values.integer(source));
    } else {
      // A device may or may not fuse the multiply and the add.
      const double slack = 2 * unit_roundoff(type == DType::f64 ? type : DType::f32) * largest;
      out.add(op.out, i, {op.values.exact(source), step + slack, largest});
    }
  }
}

void expect(Expectations& out, const Convert& op) {
  DeviceTensor from = out.read(op.from);
  const std::vector<std::int64_t> indices = out.sample(op.to);
  // Some quantized weights are the difference of two larger terms.
  double largest = 0;
  if (is_quantized(out[op.from].dtype)) {
    for (const std::int64_t i : indices) largest = std::max(largest, std::abs(from[i]));
  }
  for (const std::int64_t i : indices) out.add(op.to, i, in_fp32(from[i], largest));
}

void expect(Expectations& out, const Copy& op) {
  DeviceTensor from = out.read(op.from);
  for (const std::int64_t i : out.sample(op.to)) out.add_exact(op.to, i, from[i]);
}

void expect(Expectations& out, const Checksum& op) {
  DeviceTensor x = out.read(op.x);
  for (const std::int64_t chunk : out.sample(op.sums, Checksum::kChunkWords)) {
    const std::int64_t end = std::min((chunk + 1) * Checksum::kChunkWords, out[op.x].elements());
    std::int64_t sum = 0;
    for (std::int64_t i = chunk * Checksum::kChunkWords; i < end; ++i) sum += x.integer(i);
    out.add_exact(op.sums, chunk, static_cast<std::int32_t>(sum));
  }
}

void expect(Expectations& out, const WriteRamp& op) {
  for (const std::int64_t i : out.sample(op.out)) {
    out.add_exact(op.out, i, static_cast<std::int32_t>(op.key + static_cast<std::uint32_t>(i) * WriteRamp::kStep));
  }
}

void expect(Expectations& out, const Add& op) {
  DeviceTensor a = out.read(op.a);
  DeviceTensor b = out.read(op.b);
  for (const std::int64_t i : out.sample(op.out)) {
    const double term = op.factor * b[i];
    out.add(op.out, i, in_fp32(a[i] + term, std::abs(a[i]) + std::abs(term)));
  }
}

}  // namespace gpubench::reference
