// The launches that self-attention takes for one slice of its heads: batched library products, and our kernels
// between them. They are worked out once, and serve every slice of that size.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "backend/cuda/gemm.hpp"
#include "kernels/self_attention.hpp"

namespace gpubench::cuda {

// One matrix for each head of the slice.
struct HeadMatrices {
  DType type = DType::f32;
  std::int64_t rows = 0, columns = 0;  // As a product sees them.
  GemmProblem::Matrix layout;
  std::function<std::byte*(const Bindings&, std::int64_t first_head)> address;

  HeadMatrices transposed() const;
  kernels::ScoreMatrices bound(const Bindings& at, const kernels::HeadSlice& slice) const;
};

// q, k, v, the output, or one of their gradients.
struct HeadPart {
  TensorId tensor;
  int index = 0;  // Among the parts that lie side by side in the tensor.
  // Keys and values count with their padding, since tensor cores are slow on a number of keys that 8 does not divide.
  bool padded = false;
};

class HeadProducts {
 public:
  using Step = std::function<void(const Bindings&, const kernels::HeadSlice&)>;

  // A batch has one stride, so heads can stay in their tensors only if the slice is one head of several sequences.
  // Their padding is then the next sequence's rows, which must exist. Other slices are staged in the workspace.
  HeadProducts(Lowering& context, const kernels::HeadSlice& slice, Math math, bool in_place)
      : context_(&context), slice_(slice), math_(math), in_place_(in_place) {}

  HeadMatrices input(const HeadPart& part);
  HeadMatrices output(const HeadPart& part);
  // [tokens, padded_tokens], in the workspace.
  HeadMatrices scores(DType type);

  // out = alpha * a * b^T
  void multiply(const HeadMatrices& a, const HeadMatrices& b, const HeadMatrices& out, float alpha = 1);
  void apply(Step step) { steps_.push_back(std::move(step)); }

  std::int64_t workspace_bytes() const { return workspace_bytes_; }
  void launch(const Bindings& at, std::int64_t first_head) const;

 private:
  struct Staged {
    TensorId tensor;
    std::int64_t offset, row_bytes, workspace_offset;
  };

  HeadMatrices part_matrices(const HeadPart& part, std::vector<Staged>* staging);
  HeadMatrices in_workspace(DType type, std::int64_t rows, std::int64_t columns, std::int64_t stored_rows);
  std::int64_t reserve(std::int64_t bytes);
  static kernels::StagedHeads bind(const std::vector<Staged>& parts, const Bindings& at);

  Lowering* context_;  // Not for launches, which outlive it.
  kernels::HeadSlice slice_;
  Math math_;
  bool in_place_;
  std::vector<Staged> inputs_, outputs_;
  std::vector<Step> steps_;
  std::int64_t workspace_bytes_ = 0;
};

}  // namespace gpubench::cuda
