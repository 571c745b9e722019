// Layer normalisation, a row at a time.
#include <vector>

#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

struct BackwardStep {
  Reals x, dy, add, dx;
  const float* gain;
  const RowStatistics* saved;
  float *d_gain, *d_bias;
  std::int64_t rows, width;

  // Adds the rows' share of the parameters' gradients to `gain_sums` and `bias_sums`.
  void run(Range range, float* gain_sums, float* bias_sums) const {
    Reader x_reader(x), dy_reader(dy), add_reader(add);
    Writer writer(dx);
    for (std::int64_t r = range.begin; r < range.end; ++r) {
      const Range row = row_range(r, width);
      const float *in = x_reader.read(row), *d = dy_reader.read(row), *added = add_reader.read(row), *gains = gain;
      const float mean = saved[r].mean, inverse = saved[r].inverse_deviation;
      float plain = 0, weighted = 0;
#pragma omp simd reduction(+ : plain, weighted)
      for (std::int64_t c = 0; c < width; ++c) {
        const float normalized = (in[c] - mean) * inverse;
        plain += d[c] * gains[c];
        weighted += d[c] * gains[c] * normalized;
        gain_sums[c] += d[c] * normalized;
        bias_sums[c] += d[c];
      }
      const float shift = plain / width, slope = weighted / width * inverse;
      float* out = writer.open(row);
#pragma omp simd
      for (std::int64_t c = 0; c < width; ++c) {
        out[c] = inverse * (d[c] * gains[c] - shift - slope * (in[c] - mean)) + added[c];
      }
      writer.commit();
    }
  }

  void operator()(std::byte* /*scratch*/) const {
    std::vector<std::vector<float>> parts(thread_count());
    split_over_threads(rows, grain_for(width), [&](int part, Range range) {
      parts[part].resize(2 * width);
      vectorized([&] { run(range, parts[part].data(), parts[part].data() + width); });
    });
    std::erase(parts, std::vector<float>{});
    std::fill_n(d_gain, width, 0.0F);
    std::fill_n(d_bias, width, 0.0F);
    for (const std::vector<float>& sums : parts) {
      for (std::int64_t c = 0; c < width; ++c) {
        d_gain[c] += sums[c];
        d_bias[c] += sums[width + c];
      }
    }
  }
};

}  // namespace

Step lower(const Context& context, const LayerNorm& op) {
  return {[x = context.reals(op.x), gain = context.data<float>(op.gain), bias = context.data<float>(op.bias),
           y = context.reals(op.y), saved = op.saved ? context.data<RowStatistics>(op.saved) : nullptr,
           epsilon = op.epsilon, rows = context[op.x].rows(), width = context[op.x].columns()](std::byte*) {
    split_over_threads(rows, grain_for(width), [&](int, Range range) {
      Reader reader(x);
      Writer writer(y);
      for (std::int64_t r = range.begin; r < range.end; ++r) {
        const Range row = row_range(r, width);
        const RowStatistics statistics = layer_norm(reader.read(row), gain, bias, width, epsilon, writer.open(row));
        writer.commit();
        if (saved != nullptr) saved[r] = statistics;
      }
    });
  }};
}

Step lower(const Context& context, const LayerNormBackward& op) {
  return {BackwardStep{.x = context.reals(op.x),
                       .dy = context.reals(op.dy),
                       .add = context.reals(op.add),
                       .dx = context.reals(op.dx),
                       .gain = context.data<float>(op.gain),
                       .saved = context.data<RowStatistics>(op.saved),
                       .d_gain = context.data<float>(op.d_gain),
                       .d_bias = context.data<float>(op.d_bias),
                       .rows = context[op.x].rows(),
                       .width = context[op.x].columns()}};
}

}  // namespace gpubench::cpu
