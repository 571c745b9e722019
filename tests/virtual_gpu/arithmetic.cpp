#include "tests/virtual_gpu/arithmetic.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <vector>

namespace gpubench::virtual_gpu {
namespace {

using std::int64_t;

template <class Body>
auto with_type(cudaDataType type, const Body& body) {
  switch (type) {
    case CUDA_R_64F: return body(double{});
    case CUDA_R_16F: return body(__half{});
    case CUDA_R_16BF: return body(__nv_bfloat16{});
    case CUDA_R_8F_E4M3: return body(__nv_fp8_e4m3{});
    case CUDA_R_8F_E5M2: return body(__nv_fp8_e5m2{});
    case CUDA_R_8I: return body(std::int8_t{});
    case CUDA_R_32I: return body(std::int32_t{});
    default: return body(float{});
  }
}

// Dense and row-major.
template <class T>
struct Matrix {
  int64_t rows = 0, columns = 0;
  std::vector<T> values = std::vector<T>(rows * columns);

  T& operator()(int64_t row, int64_t column) { return values[row * columns + column]; }
  const T* row(int64_t number) const { return values.data() + number * columns; }
};

// Element (i, j) is at rows[i] + columns[j] in the view.
using Offsets = std::vector<int64_t>;

Offsets steps(int64_t count, int64_t stride, int64_t first = 0) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = first + i * stride;
  return offsets;
}

template <class T>
Matrix<T> gather(const View& view, const Offsets& rows, const Offsets& columns, Rounding rounding) {
  Matrix<T> matrix{std::ssize(rows), std::ssize(columns)};
  T* next = matrix.values.data();
  with_type(view.type, [&]<class Stored>(Stored) {
    for (const int64_t row : rows) {
      for (const int64_t column : columns)
        *next++ = static_cast<T>(static_cast<const Stored*>(view.data)[row + column]);
    }
  });
  if constexpr (std::is_same_v<T, float>) {
    for (float& value : matrix.values) value = as_input(value, rounding);
  }
  return matrix;
}

template <class T>
Matrix<T> multiply(const Matrix<T>& a, const Matrix<T>& b, Rounding rounding) {
  Matrix<T> product{a.rows, b.columns};
  const int64_t depth = a.columns, width = b.columns;
  const int64_t part =
      rounding.parts > 0 ? std::max<int64_t>((depth - 1) / rounding.parts + 1, 8) : rounding.fp16_sum_every;
  const int64_t run = part > 0 ? part : 64;  // 64 rows of b stay in the cache.
  for (int64_t first = 0; first < depth; first += run) {
    for (int64_t i = 0; i < a.rows; ++i) {
      T* __restrict sums = &product(i, 0);
      for (int64_t k = first; k < std::min(first + run, depth); ++k) {
        const T factor = a.row(i)[k];
        const T* __restrict terms = b.row(k);
        for (int64_t j = 0; j < width; ++j) sums[j] += factor * terms[j];
      }
      for (int64_t j = 0; j < width && part > 0; ++j)
        sums[j] = rounded_to(rounding.part_type, static_cast<float>(sums[j]));
    }
  }
  return product;
}

struct Scaling {
  double alpha = 1, beta = 0;
};

template <class T>
void scatter(const Matrix<T>& sums, const View& view, const Offsets& rows, const Offsets& columns, Scaling scaling) {
  const T* next = sums.values.data();
  with_type(view.type, [&]<class Stored>(Stored) {
    for (const int64_t row : rows) {
      for (const int64_t column : columns) {
        Stored& element = static_cast<Stored*>(view.data)[row + column];
        const T old = scaling.beta != 0 ? static_cast<T>(scaling.beta) * static_cast<T>(element) : 0;
        element = static_cast<Stored>(static_cast<T>(scaling.alpha) * *next++ + old);
      }
    }
  });
}

template <class T>
void run_product(const Product& product) {
  for (int64_t batch = 0; batch < product.d.extent[0]; ++batch) {
    // Transposed, as column-major memory suggests: d' = b' * a'.
    const auto columns = [&](const View& view) {
      return steps(view.extent[2], view.stride[2], batch * view.stride[0]);
    };
    const auto rows = [](const View& view) { return steps(view.extent[1], view.stride[1]); };
    const auto read = [&](const View& view, Rounding how) { return gather<T>(view, columns(view), rows(view), how); };
    Matrix<T> sums = multiply(read(product.b, product.rounding), read(product.a, product.rounding), product.rounding);
    for (T& sum : sums.values) sum *= static_cast<T>(product.alpha);
    if (product.beta != 0) {
      const Matrix<T> old = read(product.c, {});
      for (std::size_t i = 0; i < old.values.size(); ++i)
        sums.values[i] += static_cast<T>(product.beta) * old.values[i];
    }
    if (product.bias.data != nullptr) {
      const Matrix<T> bias = read(product.bias, {});
      for (std::size_t i = 0; i < bias.values.size(); ++i) sums.values[i] += bias.values[i];
    }
    if (product.relu) {
      for (T& sum : sums.values) sum = std::max(sum, T{0});
    }
    scatter(sums, product.d, columns(product.d), rows(product.d), {});
  }
}

// One group of a convolution as matrices. A pixel is an (n, h, w), and a tap is a filter's (c, r, s).
class Group {
 public:
  Group(const Convolution& convolution, int64_t group) : of_(convolution), channels_(of_.w.extent[1]) {
    const int64_t filters = of_.w.extent[0] / (of_.x.extent[1] / channels_);
    x_pixels_ = pixels(of_.x);
    y_pixels_ = pixels(of_.y);
    x_channels_ = steps(channels_, of_.x.stride[1], group * channels_ * of_.x.stride[1]);
    y_channels_ = steps(filters, of_.y.stride[1], group * filters * of_.y.stride[1]);
    filters_ = steps(filters, of_.w.stride[0], group * filters * of_.w.stride[0]);
    const int64_t height = of_.w.extent[2], width = of_.w.extent[3];
    for (int64_t position = 0; position < height * width; ++position) {
      const int64_t stored = of_.flip_filter ? height * width - 1 - position : position;
      for (int64_t c = 0; c < channels_; ++c) taps_.push_back(of_.w.offset(0, c, stored / width, stored % width));
    }
  }

  void run() const {
    const Scaling scaling{of_.alpha, of_.beta};
    switch (of_.pass) {
      case Pass::forward:
        return scatter(times(read(of_.w, filters_, taps_), transposed(patches())), of_.y, y_channels_, y_pixels_,
                       scaling);
      case Pass::data:
        return scatter(folded(times(read(of_.y, y_pixels_, y_channels_), read(of_.w, filters_, taps_))), of_.x,
                       x_pixels_, x_channels_, scaling);
      case Pass::filter:
        return scatter(times(read(of_.y, y_channels_, y_pixels_), patches()), of_.w, filters_, taps_, scaling);
    }
  }

 private:
  static Offsets pixels(const View& view) {
    View plane = view;
    plane.extent[1] = 1;
    Offsets offsets(plane.elements());
    for (int64_t i = 0; i < plane.elements(); ++i) offsets[i] = plane.offset_of(i);
    return offsets;
  }

  static Matrix<float> transposed(const Matrix<float>& matrix) {
    Matrix<float> result{matrix.columns, matrix.rows};
    for (int64_t i = 0; i < matrix.rows; ++i) {
      for (int64_t j = 0; j < matrix.columns; ++j) result(j, i) = matrix.row(i)[j];
    }
    return result;
  }

  Matrix<float> read(const View& view, const Offsets& rows, const Offsets& columns) const {
    return gather<float>(view, rows, columns, of_.rounding);
  }
  Matrix<float> times(const Matrix<float>& a, const Matrix<float>& b) const { return multiply(a, b, of_.rounding); }

  // Calls `body` with each pixel of y, the first tap of each position of the filter, and the pixel of x there.
  template <class Body>
  void for_each_overlap(const Body& body) const {
    const auto [batch, filters, out_height, out_width] = of_.y.extent;
    const int64_t height = of_.x.extent[2], width = of_.x.extent[3], filter_width = of_.w.extent[3];
    for (int64_t pixel = 0; pixel < batch * out_height * out_width; ++pixel) {
      const int64_t n = pixel / out_width / out_height, p = pixel / out_width % out_height, q = pixel % out_width;
      for (int64_t position = 0; position < of_.w.extent[2] * filter_width; ++position) {
        const int64_t h = p * of_.stride[0] - of_.padding[0] + position / filter_width * of_.dilation[0];
        const int64_t w = q * of_.stride[1] - of_.padding[1] + position % filter_width * of_.dilation[1];
        if (h >= 0 && h < height && w >= 0 && w < width)
          body(pixel, position * channels_, (n * height + h) * width + w);
      }
    }
  }

  // [pixel of y, tap]
  Matrix<float> patches() const {
    const Matrix<float> x = read(of_.x, x_pixels_, x_channels_);
    Matrix<float> result{std::ssize(y_pixels_), std::ssize(taps_)};
    for_each_overlap([&](int64_t pixel, int64_t tap, int64_t source) {
      std::copy_n(x.row(source), channels_, &result(pixel, tap));
    });
    return result;
  }

  // The reverse: [pixel of x, channel], summed over the patches.
  Matrix<float> folded(const Matrix<float>& by_tap) const {
    Matrix<float> result{std::ssize(x_pixels_), channels_};
    for_each_overlap([&](int64_t pixel, int64_t tap, int64_t target) {
      for (int64_t c = 0; c < channels_; ++c) result(target, c) += by_tap.row(pixel)[tap + c];
    });
    return result;
  }

  const Convolution& of_;
  int64_t channels_;
  Offsets x_pixels_, x_channels_, y_pixels_, y_channels_, filters_, taps_;
};

void run_with_epilogue(const Convolution& of) {
  std::vector<float> sums(of.y.span_bytes() / bytes_of(of.y.type));
  Convolution plain = of;
  plain.bias = {};
  plain.y.data = sums.data();
  plain.y.type = CUDA_R_32F;
  plain.run();
  for (int64_t i = 0; i < of.y.elements(); ++i) {
    const int64_t at = of.y.offset_of(i), channel = i / (of.y.extent[2] * of.y.extent[3]) % of.y.extent[1];
    const double added = of.add.data != nullptr ? load(of.add.data, of.add.type, at) : 0;
    const double value = sums[at] + added + load(of.bias.data, of.bias.type, of.bias.offset(0, channel, 0));
    store(of.y.data, of.y.type, at, std::clamp(value, of.low, of.high));
  }
}

}  // namespace

float as_input(float value, Rounding rounding) {
  return rounding.tf32 ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0x1FFFU) : value;
}

float rounded_to(cudaDataType type, float value) {
  return with_type(type, [&]<class Stored>(Stored) { return static_cast<float>(static_cast<Stored>(value)); });
}

std::size_t bytes_of(cudaDataType type) {
  return with_type(type, [](auto value) { return sizeof value; });
}

double load(const void* array, cudaDataType type, int64_t index) {
  return with_type(type,
                   [&]<class Stored>(Stored) { return static_cast<double>(static_cast<const Stored*>(array)[index]); });
}

void store(void* array, cudaDataType type, int64_t index, double value) {
  with_type(type, [&]<class Stored>(Stored) { static_cast<Stored*>(array)[index] = static_cast<Stored>(value); });
}

int64_t View::offset_of(int64_t element) const {
  int64_t offset = 0;
  for (int axis = 3; axis >= 0; element /= extent[axis--]) offset += element % extent[axis] * stride[axis];
  return offset;
}

// Doubles hold every sum of int8 products exactly.
void Product::run() const {
  a.type == CUDA_R_64F || a.type == CUDA_R_8I ? run_product<double>(*this) : run_product<float>(*this);
}

void Convolution::run() const {
  if (bias.data != nullptr) return run_with_epilogue(*this);
  if (transform.tile > 0) return run_transformed(*this);
  for (int64_t group = 0; group < x.extent[1] / w.extent[1]; ++group) Group(*this, group).run();
}

}  // namespace gpubench::virtual_gpu
