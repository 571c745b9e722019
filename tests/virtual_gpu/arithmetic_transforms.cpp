// Winograd and FFT convolutions, which round as the real ones do. Both evaluate a tile and a filter as polynomials at
// some points, multiply there, and interpolate: Winograd at small numbers, and the FFT at the roots of unity.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <type_traits>
#include <vector>

#include "tests/virtual_gpu/arithmetic.hpp"

namespace gpubench::virtual_gpu {
namespace {

using std::int64_t;
using Exact = std::complex<double>;
using Coefficients = std::vector<std::vector<Exact>>;

// [point][power]. Winograd's last point is infinity, where a polynomial's value is its leading coefficient.
Coefficients powers(const Transform& transform, int count) {
  constexpr std::array kPoints = {0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0, 1.0 / 3, -1.0 / 3, 4.0};
  Coefficients rows(transform.tile, std::vector<Exact>(count));
  for (int i = 0; i < transform.tile; ++i) {
    if (!transform.fft && i == transform.tile - 1) {
      rows[i].back() = 1;
      continue;
    }
    const Exact point = transform.fft ? std::polar(1.0, 2 * std::numbers::pi * i / transform.tile) : kPoints.at(i);
    for (int j = 0; j < count; ++j) rows[i][j] = j == 0 ? 1 : rows[i][j - 1] * point;
  }
  return rows;
}

Coefficients transposed(const Coefficients& rows) {
  Coefficients columns(rows.front().size());
  for (const std::vector<Exact>& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) columns[j].push_back(row[j]);
  }
  return columns;
}

// By Gauss-Jordan elimination, which a Vandermonde matrix survives without pivoting.
Coefficients inverse(Coefficients rows) {
  const std::size_t size = rows.size();
  for (std::size_t i = 0; i < size; ++i) {
    rows[i].resize(2 * size);
    rows[i][size + i] = 1;
  }
  for (std::size_t pivot = 0; pivot < size; ++pivot) {
    const Exact divisor = rows[pivot][pivot];
    for (Exact& value : rows[pivot]) value /= divisor;
    for (std::size_t i = 0; i < size; ++i) {
      const Exact factor = i == pivot ? 0 : rows[i][pivot];
      for (std::size_t j = 0; j < 2 * size; ++j) rows[i][j] -= factor * rows[pivot][j];
    }
  }
  for (std::vector<Exact>& row : rows) row.erase(row.begin(), row.begin() + std::ssize(row) / 2);
  return rows;
}

// T is float or std::complex<float>.
template <class T>
class Tiled {
 public:
  Tiled(const Convolution& convolution, Transform transform)
      : of_(convolution),
        points_(transform.tile * transform.tile),
        step_(transform.tile - static_cast<int>(of_.w.extent[2]) + 1),
        down_((of_.y.extent[2] + step_ - 1) / step_),
        across_((of_.y.extent[3] + step_ - 1) / step_),
        x_{of_.x, transposed(inverse(powers(transform, transform.tile))), down_, across_, of_.padding},
        w_{of_.w, powers(transform, static_cast<int>(of_.w.extent[2]))},
        y_{of_.y, powers(transform, step_), down_, across_} {
    // As in Lavin and Gray's matrices, the filters take the small factors, so that nothing underflows in fp16.
    for (int i = 0; i < transform.tile; ++i) {
      const double largest = std::abs(std::ranges::max(x_.rows[i], {}, [](Exact value) { return std::abs(value); }));
      for (Exact& value : x_.rows[i]) value /= largest;
      for (Exact& value : w_.rows[i]) value *= largest;
    }
  }

  // At each point, the three operands are those of a 1x1 convolution.
  void run() const {
    const int64_t tiles = of_.x.extent[0] * down_ * across_, channels = of_.x.extent[1], filters = of_.w.extent[0];
    const auto values = [&](const Operand& operand, Pass written_by, int64_t count) {
      return of_.pass == written_by ? std::vector<T>(count * points_) : evaluated(operand);
    };
    std::vector<T> x = values(x_, Pass::data, tiles * channels), w = values(w_, Pass::filter, filters * channels),
                   y = values(y_, Pass::forward, tiles * filters);
    for (int64_t i = 0; i < tiles * filters; ++i) {
      for (int64_t c = 0; c < channels; ++c) {
        T *at_x = &x[(i / filters * channels + c) * points_], *at_w = &w[(i % filters * channels + c) * points_];
        T* at_y = &y[i * points_];
        T* sums = of_.pass == Pass::forward ? at_y : of_.pass == Pass::data ? at_x : at_w;
        const T *a = of_.pass == Pass::data ? at_y : at_x, *b = of_.pass == Pass::filter ? at_y : at_w;
        for (int point = 0; point < points_; ++point) sums[point] += a[point] * b[point];
      }
    }
    if (of_.pass == Pass::forward) interpolate(y_, y);
    if (of_.pass == Pass::data) interpolate(x_, x);
    if (of_.pass == Pass::filter) interpolate(w_, w);
  }

 private:
  struct Operand {
    View view;
    Coefficients rows;  // [point][place in the tile]
    int64_t down = 1, across = 1;
    std::array<int64_t, 2> padding{};
  };

  static std::vector<T> flattened(const Coefficients& rows) {
    std::vector<T> flat;
    for (const std::vector<Exact>& row : rows) {
      for (const Exact value : row) {
        if constexpr (std::is_same_v<T, float>) {
          flat.push_back(static_cast<float>(value.real()));
        } else {
          flat.push_back(static_cast<T>(value));
        }
      }
    }
    return flat;
  }

  // matrix * square * matrix^T, for a matrix of `width` columns.
  static std::vector<T> sandwiched(const std::vector<T>& matrix, int64_t width, std::vector<T> square) {
    const int64_t height = std::ssize(matrix) / width;
    for (const int64_t rows : {width, height}) {
      std::vector<T> next(height * rows);
      for (int64_t i = 0; i < height; ++i) {
        for (int64_t j = 0; j < rows; ++j) {
          for (int64_t k = 0; k < width; ++k) next[i * rows + j] += matrix[i * width + k] * square[j * width + k];
        }
      }
      square = std::move(next);
    }
    return square;
  }

  // What is left of a value that went through memory.
  T stored(T value, bool is_input) const {
    const auto part = [&](float real) {
      const float kept = rounded_to(of_.x.type, real);
      return is_input ? as_input(kept, of_.rounding) : kept;
    };
    if constexpr (std::is_same_v<T, float>) {
      return part(value);
    } else {
      return {part(value.real()), part(value.imag())};
    }
  }

  // Calls body(offsets) for each tile and, within that, each channel. A place outside the image is at -1.
  template <class Body>
  void for_each_tile(const Operand& operand, const Body& body) const {
    const View& view = operand.view;
    const int64_t side = std::ssize(operand.rows.front());
    std::vector<int64_t> offsets(side * side);
    for (int64_t i = 0; i < view.extent[0] * operand.down * operand.across * view.extent[1]; ++i) {
      const int64_t tile = i / view.extent[1], strip = tile / operand.across;
      for (int64_t place = 0; place < side * side; ++place) {
        const int64_t h = strip % operand.down * step_ + place / side - operand.padding[0];
        const int64_t w = tile % operand.across * step_ + place % side - operand.padding[1];
        const bool inside = h >= 0 && h < view.extent[2] && w >= 0 && w < view.extent[3];
        offsets[place] = inside ? view.offset(strip / operand.down, i % view.extent[1], h, w) : -1;
      }
      body(offsets);
    }
  }

  std::vector<T> evaluated(const Operand& operand) const {
    const std::vector<T> matrix = flattened(operand.rows);
    std::vector<T> values;
    for_each_tile(operand, [&](const std::vector<int64_t>& offsets) {
      std::vector<T> tile;
      for (const int64_t offset : offsets) {
        tile.push_back(offset < 0 ? 0 : static_cast<float>(load(operand.view.data, operand.view.type, offset)));
      }
      for (const T value : sandwiched(matrix, std::ssize(operand.rows.front()), std::move(tile))) {
        values.push_back(stored(value, true));
      }
    });
    return values;
  }

  // Tiles of x overlap, and are added up.
  void interpolate(const Operand& operand, const std::vector<T>& values) const {
    const View& view = operand.view;
    const std::vector<T> matrix = flattened(transposed(operand.rows));
    std::vector<float> sums(view.span_bytes() / bytes_of(view.type));
    auto next = values.begin();
    for_each_tile(operand, [&](const std::vector<int64_t>& offsets) {
      std::vector<T> tile;
      for (int point = 0; point < points_; ++point) tile.push_back(stored(*next++, false));
      tile = sandwiched(matrix, std::ssize(operand.rows), std::move(tile));
      for (std::size_t place = 0; place < offsets.size(); ++place) {
        if (offsets[place] >= 0) sums[offsets[place]] += std::real(tile[place]);
      }
    });
    for (int64_t i = 0; i < view.elements(); ++i)
      store(view.data, view.type, view.offset_of(i), sums[view.offset_of(i)]);
  }

  const Convolution& of_;
  int points_, step_;
  int64_t down_, across_;
  Operand x_, w_, y_;
};

}  // namespace

void run_transformed(const Convolution& convolution) {
  const Transform transform = convolution.transform;
  transform.fft ? Tiled<std::complex<float>>(convolution, transform).run() : Tiled<float>(convolution, transform).run();
}

}  // namespace gpubench::virtual_gpu
