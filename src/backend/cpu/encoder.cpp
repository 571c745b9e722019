// An encoder's ops that move rows about or work on single elements.
#include <cstring>
#include <vector>

#include "backend/cpu/elementwise.hpp"
#include "backend/cpu/lowering.hpp"
#include "backend/cpu/row_math.hpp"

namespace gpubench::cpu {
namespace {

struct Axis {
  std::int64_t size, stride;
};

// Word is an integer of the elements' size.
template <class Word>
class UnfoldStep {
 public:
  UnfoldStep(const Context& context, const Unfold& op)
      : op_(op), x_(context.data<Word>(op.x)), out_(context.data<Word>(op.out)), rows_(context[op.out].rows()) {
    const Tensor& x = context[op.x];
    const bool sequences = x.shape.size() == 3;
    const std::int64_t channels = x.shape[sequences ? 2 : 1], width = x.shape[sequences ? 1 : 3];
    const std::int64_t height = sequences ? 1 : x.shape[2];
    const bool channels_last = sequences || x.layout == Layout::channels_last;
    channels_ = {channels, channels_last ? 1 : height * width};
    across_ = {width, channels_last ? channels : 1};
    down_ = {height, width * across_.stride};
  }

  void operator()(std::byte* /*scratch*/) const {
    split_over_threads(rows_, grain_for(columns()), [this](int, Range rows) {
      for (std::int64_t row = rows.begin; row < rows.end; ++row) copy_window(row);
    });
  }

 private:
  std::int64_t columns() const { return channels_.size * op_.height * op_.width; }

  void copy_window(std::int64_t row) const {
    const std::int64_t places_across = (across_.size - op_.width + op_.pad + op_.pad) / op_.stride + 1;
    const std::int64_t places_down = (down_.size - op_.height) / op_.stride + 1;
    const std::int64_t left = row % places_across * op_.stride - op_.pad;
    const std::int64_t top = row / places_across % places_down * op_.stride;
    const Word* image = x_ + row / places_across / places_down * channels_.size * down_.size * across_.size;
    const std::int64_t taps = std::int64_t{op_.height} * op_.width;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t h = top + tap / op_.width, w = left + tap % op_.width;
      const bool inside = w >= 0 && w < across_.size;
      const std::int64_t pixel = h * down_.stride + w * across_.stride;
      Word* to = out_ + row * columns() + tap;
      for (std::int64_t c = 0; c < channels_.size; ++c) to[c * taps] = inside ? image[pixel + c * channels_.stride] : 0;
    }
  }

  Unfold op_;
  const Word* x_;
  Word* out_;
  std::int64_t rows_;
  Axis channels_{}, down_{}, across_{};
};

}  // namespace

Step lower(const Context& context, const Unfold& op) {
  if (is_16_bit(context[op.x].dtype)) return {UnfoldStep<std::uint16_t>(context, op), "portable"};
  return {UnfoldStep<std::uint32_t>(context, op), "portable"};
}

Step lower(const Context& context, const AddPositions& op) {
  return {[x = context.reals(op.x), first = context.reals(op.first), table = context.reals(op.table),
           out = context.reals(op.out), rows = context[op.out].rows(), width = context[op.out].columns(),
           tokens = context[op.table].rows()](std::byte*) {
    parallel_for(rows, grain_for(width), [&](Range range) {
      Reader x_reader(x), first_reader(first), table_reader(table);
      Writer writer(out);
      for (std::int64_t r = range.begin; r < range.end; ++r) {
        const float* own = first && r % tokens == 0 ? first_reader.read({0, width})
                                                    : x_reader.read(row_range(first ? r - r / tokens - 1 : r, width));
        const float* position = table_reader.read(row_range(r % tokens, width));
        float* sum = writer.open(row_range(r, width));
#pragma omp simd
        for (std::int64_t c = 0; c < width; ++c) sum[c] = own[c] + position[c];
        writer.commit();
      }
    });
  }};
}

Step lower(const Context& context, const AddPositionsBackward& op) {
  const std::int64_t tokens = context[op.d_table].rows(), sequences = context[op.dy].rows() / tokens;
  return {[=, dy = context.reals(op.dy), dx = context.reals(op.dx), d_first = context.reals(op.d_first),
           d_table = context.reals(op.d_table), width = context[op.dy].columns()](std::byte*) {
    parallel_for(tokens, grain_for(sequences * width), [&](Range range) {
      Reader reader(dy);
      for (std::int64_t t = range.begin; t < range.end; ++t) {
        std::vector<float> sums(width);
        for (std::int64_t s = 0; s < sequences; ++s) {
          const float* row = reader.read(row_range(s * tokens + t, width));
#pragma omp simd
          for (std::int64_t c = 0; c < width; ++c) sums[c] += row[c];
          if (t > 0) dx.store(row_range(s * (tokens - 1) + t - 1, width), row);
        }
        d_table.store(row_range(t, width), sums.data());
        if (t == 0) d_first.store({0, width}, sums.data());
      }
    });
  }};
}

Step lower(const Context& context, const Gelu& op) {
  return Elementwise(context, {op.x}, {op.y}).step([](const Stretch& s) { gelu(s.in[0], s.size, s.out[0]); });
}

Step lower(const Context& context, const ActivationBackward& op) {
  const Elementwise elements(context, {op.x, op.dy}, {op.dx});
  if (op.activation == Activation::relu) {
    return elements.step([](const Stretch& s) { relu_backward(s.in[0], s.in[1], s.size, s.out[0]); });
  }
  return elements.step([](const Stretch& s) { gelu_backward(s.in[0], s.in[1], s.size, s.out[0]); });
}

Step lower(const Context& context, const FirstRows& op) {
  const std::int64_t sequences = context[op.out].rows();
  return {[=, x = context.data<std::byte>(op.x), out = context.data<std::byte>(op.out),
           row = context[op.out].bytes() / sequences, sequence = context[op.x].bytes() / sequences](std::byte*) {
    for (std::int64_t s = 0; s < sequences; ++s) std::memcpy(out + s * row, x + s * sequence, row);
  }};
}

Step lower(const Context& context, const FirstRowsBackward& op) {
  const std::int64_t sequences = context[op.dy].rows();
  return {[=, dy = context.data<std::byte>(op.dy), dx = context.data<std::byte>(op.dx),
           row = context[op.dy].bytes() / sequences, sequence = context[op.dx].bytes() / sequences](std::byte*) {
    split_over_threads(sequences, 1, [&](int, Range range) {
      for (std::int64_t s = range.begin; s < range.end; ++s) {
        std::memcpy(dx + s * sequence, dy + s * row, row);
        std::memset(dx + s * sequence + row, 0, sequence - row);
      }
    });
  }};
}

}  // namespace gpubench::cpu
