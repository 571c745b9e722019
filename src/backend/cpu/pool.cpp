// Max and average pooling, vectorized over the channels.
#include <bit>
#include <limits>
#include <vector>

#include "backend/cpu/images.hpp"
#include "backend/cpu/lowering.hpp"

namespace gpubench::cpu {
namespace {

// The input rows or columns that the window of this output covers.
Range window_of(std::int64_t output, std::int64_t inputs) {
  const std::int64_t first = output * MaxPool::kStride - MaxPool::kPad;
  return {std::max<std::int64_t>(first, 0), std::min(first + MaxPool::kWindow, inputs)};
}

// The output rows or columns whose windows cover this input.
Range windows_over(std::int64_t input, std::int64_t outputs) {
  const std::int64_t padded = input + MaxPool::kPad;
  return {divide_up(std::max<std::int64_t>(padded - MaxPool::kWindow + 1, 0), MaxPool::kStride),
          std::min(padded / MaxPool::kStride + 1, outputs)};
}

struct Place {
  std::int64_t image, y, x;
};

Place place_of(const Images& images, std::int64_t pixel) {
  return {pixel / images.width / images.height, pixel / images.width % images.height, pixel % images.width};
}

int choice_of(const Place& input, const Place& output) {
  const std::int64_t r = input.y - output.y * MaxPool::kStride + MaxPool::kPad;
  const std::int64_t s = input.x - output.x * MaxPool::kStride + MaxPool::kPad;
  return static_cast<int>(r * MaxPool::kWindow + s);
}

template <class Visit>
void for_each_place(std::int64_t image, Range rows, Range columns, const Visit& visit) {
  for (std::int64_t y = rows.begin; y < rows.end; ++y) {
    for (std::int64_t x = columns.begin; x < columns.end; ++x) visit(Place{image, y, x});
  }
}

void max_pool(const Images& in, const Images& out, Range pixels, Reals x, Reals y, std::int8_t* choices) {
  const std::int64_t channels = in.channels;
  Reader reader(x);
  Writer writer(y);
  std::vector<int> chosen_buffer(channels);
  int* chosen = chosen_buffer.data();
  for (std::int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const Place output = place_of(out, pixel);
    const Range rows = window_of(output.y, in.height), columns = window_of(output.x, in.width);
    float* largest = writer.open(row_range(pixel, channels));
    std::fill_n(largest, channels, -std::numeric_limits<float>::infinity());
    std::fill_n(chosen, channels, choice_of({output.image, rows.begin, columns.begin}, output));
    for_each_place(output.image, rows, columns, [&](const Place& input) {
      const float* values = reader.read(row_range(in.pixel(input.image, input.y, input.x), channels));
      const int choice = choice_of(input, output);
#pragma omp simd
      for (std::int64_t c = 0; c < channels; ++c) {
        const float value = values[c], best = largest[c];
        const int wins = -static_cast<int>(value > best);
        chosen[c] = (choice & wins) | (chosen[c] & ~wins);
        largest[c] = std::bit_cast<float>((std::bit_cast<int>(value) & wins) | (std::bit_cast<int>(best) & ~wins));
      }
    });
    writer.commit();
    if (choices == nullptr) continue;
#pragma omp simd
    for (std::int64_t c = 0; c < channels; ++c) choices[pixel * channels + c] = static_cast<std::int8_t>(chosen[c]);
  }
}

void max_pool_backward(const Images& in, const Images& out, Range pixels, Reals dy, const std::int8_t* choices,
                       Reals dx) {
  const std::int64_t channels = in.channels;
  Reader reader(dy);
  Writer writer(dx);
  for (std::int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const Place input = place_of(in, pixel);
    float* sum = writer.open(row_range(pixel, channels));
    std::fill_n(sum, channels, 0.0F);
    const Range rows = windows_over(input.y, out.height), columns = windows_over(input.x, out.width);
    for_each_place(input.image, rows, columns, [&](const Place& output) {
      const Range stretch = row_range(out.pixel(output.image, output.y, output.x), channels);
      const float* gradient = reader.read(stretch);
      const std::int8_t* chosen = choices + stretch.begin;
      const int choice = choice_of(input, output);
#pragma omp simd
      for (std::int64_t c = 0; c < channels; ++c) sum[c] += or_zero(chosen[c] == choice, gradient[c]);
    });
    writer.commit();
  }
}

void average_pool(const Images& in, Range images, Reals x, Reals y) {
  const std::int64_t channels = in.channels, area = in.height * in.width;
  Reader reader(x);
  Writer writer(y);
  for (std::int64_t image = images.begin; image < images.end; ++image) {
    float* mean = writer.open(row_range(image, channels));
    std::fill_n(mean, channels, 0.0F);
    for (std::int64_t pixel = image * area; pixel < (image + 1) * area; ++pixel) {
      const float* values = reader.read(row_range(pixel, channels));
#pragma omp simd
      for (std::int64_t c = 0; c < channels; ++c) mean[c] += values[c];
    }
    for (std::int64_t c = 0; c < channels; ++c) mean[c] /= area;
    writer.commit();
  }
}

void average_pool_backward(const Images& in, Range images, Reals dy, Reals dx) {
  const std::int64_t channels = in.channels, area = in.height * in.width;
  std::vector<float> share(channels);
  for (std::int64_t image = images.begin; image < images.end; ++image) {
    dy.load(row_range(image, channels), share.data());
    for (float& value : share) value /= area;
    for (std::int64_t pixel = image * area; pixel < (image + 1) * area; ++pixel) {
      dx.store(row_range(pixel, channels), share.data());
    }
  }
}

}  // namespace

Step lower(const Context& context, const MaxPool& op) {
  return {[in = Images(context[op.x]), out = Images(context[op.y]), x = context.reals(op.x), y = context.reals(op.y),
           choices = context.data<std::int8_t>(op.choice)](std::byte*) {
    parallel_for(out.pixels(), grain_for(in.channels), [&](Range pixels) { max_pool(in, out, pixels, x, y, choices); });
  }};
}

Step lower(const Context& context, const MaxPoolBackward& op) {
  return {[in = Images(context[op.dx]), out = Images(context[op.dy]), dy = context.reals(op.dy),
           dx = context.reals(op.dx), choices = context.data<std::int8_t>(op.choice)](std::byte*) {
    parallel_for(in.pixels(), grain_for(in.channels),
                 [&](Range pixels) { max_pool_backward(in, out, pixels, dy, choices, dx); });
  }};
}

Step lower(const Context& context, const AveragePool& op) {
  return {[in = Images(context[op.x]), x = context.reals(op.x), y = context.reals(op.y)](std::byte*) {
    parallel_for(in.batch, 1, [&](Range images) { average_pool(in, images, x, y); });
  }};
}

Step lower(const Context& context, const AveragePoolBackward& op) {
  return {[in = Images(context[op.dx]), dy = context.reals(op.dy), dx = context.reals(op.dx)](std::byte*) {
    parallel_for(in.batch, 1, [&](Range images) { average_pool_backward(in, images, dy, dx); });
  }};
}

}  // namespace gpubench::cpu
