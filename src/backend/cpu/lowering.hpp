// Turns each op into a step: a function with its addresses and plans already looked up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "backend/cpu/memory.hpp"
#include "backend/cpu/reals.hpp"
#include "gpubench/backend.hpp"
#include "gpubench/graph.hpp"
#include "graph/describe.hpp"

namespace gpubench::cpu {

struct Step {
  std::function<void(std::byte* scratch)> run;
  std::string plan = has_avx2() ? "avx2" : "portable";
  std::int64_t scratch_bytes = 0;
  Numerics numerics;
};

struct Context {
  const Graph& graph;
  const Memory& memory;
  std::int64_t cache_bytes = 0;
  Team* team = nullptr;

  const Tensor& operator[](TensorId id) const { return graph[id]; }
  Reals reals(TensorId id) const { return id ? Reals{memory.address(id), graph[id].dtype} : Reals{}; }
  RealColumns columns(Columns part) const {
    return {reals(part.tensor), part.tensor ? graph[part.tensor].columns() : 0, part.first};
  }
  template <class T>
  T* data(TensorId id) const {
    return reinterpret_cast<T*>(memory.address(id));
  }
};

// Any of these may throw Unsupported.

// fill.cpp
Step lower(const Context& context, const Fill& op);
Step lower(const Context& context, const Convert& op);
// streaming.cpp
Step lower(const Context& context, const Copy& op);
Step lower(const Context& context, const Join& op);
Step lower(const Context& context, const EmptyLaunch& op);
Step lower(const Context& context, const Checksum& op);
Step lower(const Context& context, const WriteRamp& op);
Step lower(const Context& context, const Add& op);
// stress.cpp
Step lower(const Context& context, const Wait& op);
Step lower(const Context& context, const TestMemory& op);
Step lower(const Context& context, const CompareBits& op);
// product_loop.cpp
Step lower(const Context& context, const ProductLoop& op);
// matmul.cpp
Step lower(const Context& context, const Matmul& op);
// conv.cpp
Step lower(const Context& context, const Conv& op);
// batch_norm.cpp
Step lower(const Context& context, const BatchNorm& op);
Step lower(const Context& context, const BatchNormBackward& op);
// pool.cpp
Step lower(const Context& context, const MaxPool& op);
Step lower(const Context& context, const MaxPoolBackward& op);
Step lower(const Context& context, const AveragePool& op);
Step lower(const Context& context, const AveragePoolBackward& op);
// training.cpp
Step lower(const Context& context, const ColumnSum& op);
Step lower(const Context& context, const CrossEntropy& op);
Step lower(const Context& context, const Sgd& op);
// language.cpp
Step lower(const Context& context, const Embed& op);
Step lower(const Context& context, const LastRows& op);
Step lower(const Context& context, const PickToken& op);
// linear.cpp
Step lower(const Context& context, const Linear& op);
// experts.cpp
Step lower(const Context& context, const TopK& op);
Step lower(const Context& context, const ExpertLinear& op);
// decoder.cpp
Step lower(const Context& context, const Rope& op);
Step lower(const Context& context, const RmsNorm& op);
Step lower(const Context& context, const SigmoidGate& op);
// delta_net.cpp
Step lower(const Context& context, const CausalConv& op);
Step lower(const Context& context, const GatedDeltaNet& op);
// host_probes.cpp
Step lower(const Context& context, const SortRows& op);
Step lower(const Context& context, const Chase& op);
Step lower(const Context& context, const ReadFile& op);
// attention.cpp
Step lower(const Context& context, const Attention& op);
// encoder.cpp
Step lower(const Context& context, const Unfold& op);
Step lower(const Context& context, const AddPositions& op);
Step lower(const Context& context, const AddPositionsBackward& op);
Step lower(const Context& context, const LayerNorm& op);
Step lower(const Context& context, const LayerNormBackward& op);
Step lower(const Context& context, const Gelu& op);
Step lower(const Context& context, const ActivationBackward& op);
Step lower(const Context& context, const FirstRows& op);
Step lower(const Context& context, const FirstRowsBackward& op);
// self_attention.cpp
Step lower(const Context& context, const SelfAttention& op);
Step lower(const Context& context, const SelfAttentionBackward& op);
// autoencoder.cpp
Step lower(const Context& context, const Reparameterize& op);
Step lower(const Context& context, const ReparameterizeBackward& op);
Step lower(const Context& context, const ElboLoss& op);
// collectives.cpp
Step lower(const Context& context, const AllReduce& op);
Step lower(const Context& context, const Transfer& op);

template <typename Other>
Step lower(const Context& /*context*/, const Other& op) {
  graph::refuse(op);
}

}  // namespace gpubench::cpu
