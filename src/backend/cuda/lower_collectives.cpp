// Ops that pass data between the members of a team. Each has one plan, so that it runs once each time it is asked to.
#include <fmt/format.h>

#include "backend/cuda/collectives.hpp"
#include "backend/cuda/lowering.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::cuda {
namespace {

NcclApi::Type nccl_type(DType type) {
  switch (type) {
    case DType::f64: return NcclApi::Type::f64;
    case DType::f32: return NcclApi::Type::f32;
    case DType::f16: return NcclApi::Type::f16;
    case DType::bf16: return NcclApi::Type::bf16;
    default: throw Unsupported(fmt::format("there is no all-reduce for {}; try fp32", name_of(type)));
  }
}

Plan copy_parts(const Graph& graph, const AllReduce& op) {
  return {"copy within the card", [&graph, op](const Bindings& at) {
            for (const auto& [x, out] : op.parts) {
              if (at.address(x) == at.address(out)) continue;
              check(cudaMemcpyAsync(at.address(out), at.address(x), graph[x].bytes(), cudaMemcpyDeviceToDevice,
                                    at.queue.stream),
                    "cudaMemcpyAsync");
            }
          }};
}

Plan stand_by() {
  return {"no part in the transfer", [](const Bindings&) {}};
}

}  // namespace

Plans lower(Lowering& context, const AllReduce& op) {
  Collectives* const collectives = context.collectives();
  if (collectives == nullptr) return {copy_parts(context.graph(), op)};
  std::vector<Collectives::Part> parts;
  parts.reserve(op.parts.size());
  for (const AllReduce::Part& part : op.parts) {
    const Tensor& x = context[part.x];
    parts.push_back({.elements = static_cast<std::size_t>(x.elements()), .type = nccl_type(x.dtype)});
  }
  return {{"ncclAllReduce", [collectives, op, parts](const Bindings& at) mutable {
             for (std::size_t i = 0; i < parts.size(); ++i) {
               parts[i].x = at.address(op.parts[i].x);
               parts[i].out = at.address(op.parts[i].out);
             }
             collectives->all_reduce(parts, op.mean, at.queue.stream);
           }}};
}

Plans lower(Lowering& context, const Transfer& op) {
  Collectives* const collectives = context.collectives();
  if (collectives == nullptr) return {stand_by()};
  const int rank = collectives->team().rank();
  if (op.to != Transfer::kAllOthers && rank != op.from && rank != op.to) return {stand_by()};

  const TensorId data = rank == op.from ? op.x : op.out;
  const auto bytes = static_cast<std::size_t>(context[data].bytes());
  if (op.to == Transfer::kAllOthers) {
    return {{"ncclBroadcast",
             [=](const Bindings& at) { collectives->broadcast(at.address(data), bytes, op.from, at.queue.stream); }}};
  }
  if (rank == op.from) {
    return {
        {"ncclSend", [=](const Bindings& at) { collectives->send(at.address(data), bytes, op.to, at.queue.stream); }}};
  }
  return {{"ncclRecv",
           [=](const Bindings& at) { collectives->receive(at.address(data), bytes, op.from, at.queue.stream); }}};
}

}  // namespace gpubench::cuda
