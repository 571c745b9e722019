#include "backend/cuda/head_products.hpp"

#include <numeric>
#include <utility>

#include "graph/memory_plan.hpp"

namespace gpubench::cuda {
namespace {

// Of matrices that start at multiples of their own width, from an address that is aligned as tensors are.
std::uint32_t alignment_of(DType type, std::int64_t columns) {
  return static_cast<std::uint32_t>(std::gcd(columns * size_of(type), graph::aligned_size(1)));
}

}  // namespace

HeadMatrices HeadMatrices::transposed() const {
  HeadMatrices result = *this;
  std::swap(result.rows, result.columns);
  result.layout.transposed = !layout.transposed;
  return result;
}

kernels::ScoreMatrices HeadMatrices::bound(const Bindings& at, const kernels::HeadSlice& slice) const {
  return {address(at, slice.first), layout.batch_stride};
}

HeadMatrices HeadProducts::input(const HeadPart& part) { return part_matrices(part, in_place_ ? nullptr : &inputs_); }

HeadMatrices HeadProducts::output(const HeadPart& part) {
  const bool overruns = part.padded && slice_.padded_tokens != slice_.tokens;
  return part_matrices(part, in_place_ && !overruns ? nullptr : &outputs_);
}

HeadMatrices HeadProducts::part_matrices(const HeadPart& part, std::vector<Staged>* staging) {
  const std::int64_t rows = part.padded ? slice_.padded_tokens : slice_.tokens;
  const std::int64_t row_stride = (*context_)[part.tensor].columns(), row_bytes = row_stride * size_of(slice_.type);
  const std::int64_t head_bytes = std::int64_t{slice_.head_dim} * size_of(slice_.type);
  const std::int64_t offset = head_bytes * slice_.heads * part.index;
  if (staging != nullptr) {
    staging->push_back({part.tensor, offset, row_bytes, workspace_bytes_});
    return in_workspace(slice_.type, rows, slice_.head_dim, slice_.padded_tokens);
  }
  return {slice_.type,
          rows,
          slice_.head_dim,
          {.row_stride = row_stride,
           .batch_stride = row_stride * slice_.tokens,
           .alignment = alignment_of(slice_.type, slice_.head_dim)},
          [=, slice = slice_](const Bindings& at, std::int64_t head) {
            return at.as<std::byte>(part.tensor) + head / slice.heads * slice.tokens * row_bytes + offset +
                   head % slice.heads * head_bytes;
          }};
}

HeadMatrices HeadProducts::scores(DType type) {
  return in_workspace(type, slice_.tokens, slice_.padded_tokens, slice_.tokens);
}

HeadMatrices HeadProducts::in_workspace(DType type, std::int64_t rows, std::int64_t columns, std::int64_t stored_rows) {
  const std::int64_t offset = reserve(slice_.count * stored_rows * columns * size_of(type));
  return {type,
          rows,
          columns,
          {.row_stride = columns, .batch_stride = stored_rows * columns, .alignment = alignment_of(type, columns)},
          [offset](const Bindings& at, std::int64_t) { return at.workspace + offset; }};
}

std::int64_t HeadProducts::reserve(std::int64_t bytes) {
  return std::exchange(workspace_bytes_, workspace_bytes_ + graph::aligned_size(bytes));
}

void HeadProducts::multiply(const HeadMatrices& a, const HeadMatrices& b, const HeadMatrices& out, float alpha) {
  const GemmProblem problem{.m = a.rows,
                            .n = b.rows,
                            .k = a.columns,
                            .batch = slice_.count,
                            .a = a.layout,
                            .b = b.layout,
                            .out = out.layout,
                            .in_type = a.type,
                            .out_type = out.type,
                            .math = math_,
                            .alpha = alpha};
  const GemmAlgorithm algorithm = gemm_algorithms(*context_, problem, 1).front();
  const std::int64_t scratch = reserve(algorithm.workspace_bytes);
  steps_.emplace_back([=](const Bindings& at, const kernels::HeadSlice& slice) {
    algorithm.launch(at.queue, {.a = a.address(at, slice.first),
                                .b = b.address(at, slice.first),
                                .out = out.address(at, slice.first),
                                .workspace = at.workspace + scratch});
  });
}

kernels::StagedHeads HeadProducts::bind(const std::vector<Staged>& parts, const Bindings& at) {
  kernels::StagedHeads heads;
  for (const Staged& part : parts) {
    heads.parts[heads.count++] = {at.as<std::byte>(part.tensor) + part.offset, part.row_bytes,
                                  at.workspace + part.workspace_offset};
  }
  return heads;
}

void HeadProducts::launch(const Bindings& at, std::int64_t first_head) const {
  kernels::HeadSlice slice = slice_;
  slice.first = first_head;
  if (!inputs_.empty()) kernels::stage_heads(at.queue, slice, bind(inputs_, at));
  for (const Step& step : steps_) step(at, slice);
  if (!outputs_.empty()) kernels::unstage_heads(at.queue, slice, bind(outputs_, at));
}

}  // namespace gpubench::cuda
