// LayerNorm and its gradients, as ops.hpp defines them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpubench/dtype.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct NormRows {
  DType type = DType::f32;
  std::int64_t rows = 0;
  int columns = 0;
};

struct LayerNormArgs : NormRows {
  const void* x = nullptr;
  const float* gain = nullptr;
  const float* bias = nullptr;
  void* y = nullptr;
  float* saved = nullptr;  // Optional.
  float epsilon = 0;
};

void layer_norm(const Queue& queue, const LayerNormArgs& args);

struct LayerNormBackwardArgs : NormRows {
  static constexpr int kMaxColumns = 6144;  // A warp keeps two sums for each in shared memory.
  const void* x = nullptr;
  const float* gain = nullptr;
  const float* saved = nullptr;
  const void* dy = nullptr;
  const void* add = nullptr;  // Optional.
  void* dx = nullptr;
  float* d_gain = nullptr;
  float* d_bias = nullptr;
  std::byte* workspace = nullptr;
};

std::int64_t layer_norm_backward_workspace(const NormRows& size, int sm_count);
// Two launches.
void layer_norm_backward(const Queue& queue, const LayerNormBackwardArgs& args);

}  // namespace gpubench::kernels
