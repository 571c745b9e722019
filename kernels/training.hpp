// The loss and the optimiser, as ops.hpp defines them. Each is one launch.
#pragma once

#include <cstdint>

#include "gpubench/dtype.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

struct CrossEntropyArgs {
  DType type = DType::f32;  // Of the logits and their gradient.
  std::int64_t rows = 0, classes = 0;
  const void* logits = nullptr;
  const std::int32_t* labels = nullptr;
  const float* loss_scale = nullptr;
  float* loss = nullptr;
  void* d_logits = nullptr;
  float* row_losses = nullptr;  // Scratch, one for each row.
  unsigned* arrived = nullptr;  // Starts as zero.
};

void cross_entropy(const Queue& queue, const CrossEntropyArgs& args);

// A piece of one parameter, which starts at a multiple of kMaxCount within it.
struct SgdChunk {
  static constexpr int kMaxCount = 4096;
  float* weight = nullptr;
  float* velocity = nullptr;
  const void* gradient = nullptr;
  void* copy = nullptr;  // Optional, of the gradient's type.
  int count = 0;
  DType gradient_type = DType::f32;
};

struct SgdArgs {
  const SgdChunk* chunks = nullptr;  // On the device.
  std::int64_t chunk_count = 0;
  const float* loss_scale = nullptr;
  std::int32_t* overflow = nullptr;
  float rate = 0, momentum = 0, weight_decay = 0;
};

void sgd(const Queue& queue, const SgdArgs& args);

}  // namespace gpubench::kernels
