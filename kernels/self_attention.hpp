// The steps of self-attention that are not matrix products. Each is one launch, over a slice of the heads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpubench/dtype.hpp"
#include "kernels/queue.hpp"

namespace gpubench::kernels {

// Heads are numbered sequence * heads + head. A slice has first, first + step, and so on.
struct HeadSlice {
  static constexpr int kMaxCount = 65535;
  DType type = DType::f32;
  int heads = 0, tokens = 0, padded_tokens = 0, head_dim = 0;
  std::int64_t first = 0;
  int step = 1, count = 0;
};

// Some of q, k, v, the output and their gradients: in their tensors, and staged as [count, padded_tokens, head_dim].
struct StagedHeads {
  static constexpr int kMaxParts = 4;
  struct Part {
    std::byte* packed = nullptr;  // At head 0.
    std::int64_t row_bytes = 0;
    std::byte* staged = nullptr;
  };
  Part parts[kMaxParts];
  int count = 0;
};

// The padding becomes zeros.
void stage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads);
void unstage_heads(const Queue& queue, const HeadSlice& slice, const StagedHeads& heads);

// A [tokens, padded_tokens] matrix for each head of a slice. The padding may hold anything, and is written as zeros.
struct ScoreMatrices {
  void* data = nullptr;
  std::int64_t stride = 0;  // In elements.
};

// The scores are fp32, and already scaled. `log_sum_exp` is optional, and the op's whole tensor.
void softmax(const Queue& queue, const HeadSlice& slice, ScoreMatrices scores, ScoreMatrices probabilities,
             float* log_sum_exp);

struct SoftmaxBackwardArgs {
  ScoreMatrices scores, probabilities;  // As for softmax.
  ScoreMatrices gradients;              // In place, the probabilities' become the scores'.
  // The op's whole tensors.
  const float* log_sum_exp = nullptr;
  const void *out = nullptr, *d_out = nullptr;
};
void softmax_backward(const Queue& queue, const HeadSlice& slice, const SoftmaxBackwardArgs& args);

}  // namespace gpubench::kernels
