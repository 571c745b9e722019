// What the virtual libraries compute, on memory that is open.
#pragma once

#include <library_types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace gpubench::virtual_gpu {

std::size_t bytes_of(cudaDataType type);
double load(const void* array, cudaDataType type, std::int64_t index);
void store(void* array, cudaDataType type, std::int64_t index, double value);

struct Rounding {
  bool tf32 = false;       // Inputs lose their 13 lowest bits.
  int fp16_sum_every = 0;  // If set, the running sum is rounded to fp16 after this many terms.
  int parts = 0;           // If set, a sum is split into up to this many, which are added up in `part_type`.
  cudaDataType part_type = CUDA_R_16F;
};

float as_input(float value, Rounding rounding);
float rounded_to(cudaDataType type, float value);

// A matrix or an N, C, H, W tensor. Strides count elements; unused dimensions have an extent of 1.
struct View {
  void* data = nullptr;
  cudaDataType type = CUDA_R_32F;
  std::array<std::int64_t, 4> extent{1, 1, 1, 1}, stride{};

  std::int64_t elements() const { return extent[0] * extent[1] * extent[2] * extent[3]; }
  std::int64_t offset(std::int64_t i, std::int64_t j, std::int64_t k, std::int64_t l = 0) const {
    return i * stride[0] + j * stride[1] + k * stride[2] + l * stride[3];
  }
  std::int64_t offset_of(std::int64_t element) const;
  std::size_t span_bytes() const { return (offset_of(elements() - 1) + 1) * bytes_of(type); }
};

// d = alpha * a * b + beta * c, with views of [batch, rows, columns]. With beta = 0, c is not read.
// A bias, if there is one, is added next, and relu comes last.
struct Product {
  View a, b, c, d;
  double alpha = 1, beta = 0;
  Rounding rounding;
  View bias;
  bool relu = false;

  double flops() const { return 2.0 * d.elements() * a.extent[2]; }
  void run() const;
};

enum class Pass : std::uint8_t { forward, data, filter };

// Winograd's or the FFT, if there is a tile. For square filters at stride 1, with no groups and no scaling.
struct Transform {
  int tile = 0;
  bool fft = false;
};

// The pass writes y, x or w: alpha times the sum, plus beta times what was there. With a bias, which is [1, K, 1, 1],
// that and any `add` are added to y, which is then clamped.
struct Convolution {
  Pass pass = Pass::forward;
  View x, w, y;
  std::array<std::int64_t, 2> padding{}, stride{}, dilation{};
  bool flip_filter = false;
  double alpha = 1, beta = 0;
  Rounding rounding;
  Transform transform;
  View bias, add;
  double low = -std::numeric_limits<double>::infinity(), high = std::numeric_limits<double>::infinity();

  const View& output() const { return pass == Pass::forward ? y : pass == Pass::data ? x : w; }
  double flops() const { return 2.0 * y.elements() * w.extent[1] * w.extent[2] * w.extent[3]; }
  void run() const;
};

void run_transformed(const Convolution& convolution);

}  // namespace gpubench::virtual_gpu
