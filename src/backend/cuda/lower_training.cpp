#include <algorithm>
#include <vector>

#include "backend/cuda/lowering.hpp"
#include "backend/cuda/runtime.hpp"
#include "backend/cuda/sweep_plans.hpp"
#include "kernels/column_sum.hpp"
#include "kernels/training.hpp"

namespace gpubench::cuda {
namespace {

using kernels::SgdChunk;

struct SizedParameter {
  Sgd::Parameter tensors;
  std::int64_t elements;
  DType gradient_type;
};

std::vector<SgdChunk> chunks_of(const std::vector<SizedParameter>& parameters, const Bindings& at) {
  std::vector<SgdChunk> chunks;
  for (const auto& [tensors, elements, type] : parameters) {
    for (std::int64_t first = 0; first < elements; first += SgdChunk::kMaxCount) {
      chunks.push_back({.weight = at.as<float>(tensors.weight) + first,
                        .velocity = at.as<float>(tensors.velocity) + first,
                        .gradient = at.as<std::byte>(tensors.gradient) + first * size_of(type),
                        .copy = tensors.copy ? at.as<std::byte>(tensors.copy) + first * size_of(type) : nullptr,
                        .count = static_cast<int>(std::min<std::int64_t>(elements - first, SgdChunk::kMaxCount)),
                        .gradient_type = type});
    }
  }
  return chunks;
}

void upload(const std::vector<SgdChunk>& chunks, const Bindings& at) {
  check(cudaMemcpyAsync(at.state, chunks.data(), chunks.size() * sizeof(SgdChunk), cudaMemcpyHostToDevice,
                        at.queue.stream),
        "copying the optimiser's table");
  check(cudaStreamSynchronize(at.queue.stream), "copying the optimiser's table");
}

}  // namespace

Plans lower(Lowering& context, const ColumnSum& op) {
  const Tensor& x = context[op.x];
  return sweep_plans(context, "column sum", kernels::matrix_as_images(x.dtype, x.rows(), static_cast<int>(x.columns())),
                     [op](const Bindings& at, const kernels::ChannelSweep& sweep) {
                       kernels::column_sum(at.queue, sweep, {at.workspace, at.state}, at.address(op.x),
                                           at.address(op.out), DType::f32);
                     });
}

Plans lower(Lowering& context, const CrossEntropy& op) {
  const Tensor& logits = context[op.logits];
  const auto launch = [op, type = logits.dtype, rows = logits.rows(), classes = logits.columns()](const Bindings& at) {
    kernels::cross_entropy(at.queue, {.type = type,
                                      .rows = rows,
                                      .classes = classes,
                                      .logits = at.address(op.logits),
                                      .labels = at.as<std::int32_t>(op.labels),
                                      .loss_scale = at.as<float>(op.loss_scale),
                                      .loss = at.as<float>(op.loss),
                                      .d_logits = at.address(op.d_logits),
                                      .row_losses = reinterpret_cast<float*>(at.workspace),
                                      .arrived = reinterpret_cast<unsigned*>(at.state)});
  };
  return {{.name = "cross-entropy",
           .launch = launch,
           .workspace_bytes = logits.rows() * size_of(DType::f32),
           .state_bytes = sizeof(unsigned)}};
}

Plans lower(Lowering& context, const Sgd& op) {
  std::vector<SizedParameter> parameters;
  std::int64_t chunk_count = 0;
  for (const Sgd::Parameter& parameter : op.parameters) {
    parameters.push_back({parameter, context[parameter.weight].elements(), context[parameter.gradient].dtype});
    chunk_count += kernels::pieces_of(parameters.back().elements, SgdChunk::kMaxCount);
  }
  const auto launch = [op, chunk_count](const Bindings& at) {
    kernels::sgd(at.queue, {.chunks = reinterpret_cast<const SgdChunk*>(at.state),
                            .chunk_count = chunk_count,
                            .loss_scale = at.as<float>(op.loss_scale),
                            .overflow = at.as<std::int32_t>(op.overflow),
                            .rate = op.rate,
                            .momentum = op.momentum,
                            .weight_decay = op.weight_decay});
  };
  return {{.name = "sgd with momentum",
           .launch = launch,
           .state_bytes = chunk_count * std::int64_t{sizeof(SgdChunk)},
           .prepare = [parameters](const Bindings& at) { upload(chunks_of(parameters, at), at); }}};
}

}  // namespace gpubench::cuda
