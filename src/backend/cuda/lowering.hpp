// How an op becomes launches. Each op has one `lower` overload, which lists the ways to run it.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "backend/common/plan.hpp"
#include "backend/cuda/runtime.hpp"
#include "gpubench/device.hpp"
#include "gpubench/graph.hpp"
#include "graph/describe.hpp"
#include "kernels/queue.hpp"

namespace gpubench::cuda {

class Collectives;
class CublasLt;
class Cudnn;

// What a plan sees when it runs. Addresses never change during a program's life.
class Bindings {
 public:
  virtual ~Bindings() = default;
  virtual void* address(TensorId tensor) const = 0;  // Null for an empty id.
  template <class T>
  T* as(TensorId tensor) const {
    return static_cast<T*>(address(tensor));
  }

  kernels::Queue queue;
  std::byte* workspace = nullptr;  // Shared by all ops; 256-byte aligned, its contents undefined.
  std::byte* state = nullptr;      // This op's own; 256-byte aligned, and zeroed once.
};

using Plan = common::Plan<Bindings>;
using Plans = std::vector<Plan>;

class Lowering {
 public:
  virtual ~Lowering() = default;
  virtual const Graph& graph() const = 0;
  virtual const DeviceInfo& device() const = 0;
  // Opened on first use. They throw Unsupported if the library is missing.
  virtual CublasLt& cublaslt() = 0;
  virtual Cudnn& cudnn() = 0;
  virtual Collectives* collectives() = 0;  // Null for a card that works alone.

  const Tensor& operator[](TensorId tensor) const { return graph()[tensor]; }
};

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

// Each returns at least one plan or throws Unsupported. No memory exists yet.

template <typename Other>
Plans lower(Lowering& /*context*/, const Other& op) {
  graph::refuse(op);
}

// lower_data.cpp
Plans lower(Lowering& context, const Fill& op);
Plans lower(Lowering& context, const Copy& op);
Plans lower(Lowering& context, const Join& op);
Plans lower(Lowering& context, const EmptyLaunch& op);
Plans lower(Lowering& context, const Checksum& op);
Plans lower(Lowering& context, const WriteRamp& op);
Plans lower(Lowering& context, const Add& op);
// lower_stress.cpp
Plans lower(Lowering& context, const Wait& op);
Plans lower(Lowering& context, const ProductLoop& op);
Plans lower(Lowering& context, const TestMemory& op);
Plans lower(Lowering& context, const CompareBits& op);
// lower_matmul.cpp
Plans lower(Lowering& context, const Matmul& op);
// lower_conv.cpp
Plans lower(Lowering& context, const Conv& op);
// lower_vision.cpp
Plans lower(Lowering& context, const BatchNorm& op);
Plans lower(Lowering& context, const BatchNormBackward& op);
Plans lower(Lowering& context, const MaxPool& op);
Plans lower(Lowering& context, const MaxPoolBackward& op);
Plans lower(Lowering& context, const AveragePool& op);
Plans lower(Lowering& context, const AveragePoolBackward& op);
// lower_training.cpp
Plans lower(Lowering& context, const ColumnSum& op);
Plans lower(Lowering& context, const CrossEntropy& op);
Plans lower(Lowering& context, const Sgd& op);
// lower_language.cpp
Plans lower(Lowering& context, const Convert& op);
Plans lower(Lowering& context, const Embed& op);
Plans lower(Lowering& context, const LastRows& op);
Plans lower(Lowering& context, const PickToken& op);
// lower_linear.cpp
Plans lower(Lowering& context, const Linear& op);
// lower_experts.cpp
Plans lower(Lowering& context, const TopK& op);
Plans lower(Lowering& context, const ExpertLinear& op);
// lower_decoder.cpp
Plans lower(Lowering& context, const Rope& op);
Plans lower(Lowering& context, const RmsNorm& op);
Plans lower(Lowering& context, const SigmoidGate& op);
Plans lower(Lowering& context, const CausalConv& op);
Plans lower(Lowering& context, const GatedDeltaNet& op);
// lower_attention.cpp
Plans lower(Lowering& context, const Attention& op);
// lower_encoder.cpp
Plans lower(Lowering& context, const Unfold& op);
Plans lower(Lowering& context, const AddPositions& op);
Plans lower(Lowering& context, const AddPositionsBackward& op);
Plans lower(Lowering& context, const LayerNorm& op);
Plans lower(Lowering& context, const LayerNormBackward& op);
Plans lower(Lowering& context, const Gelu& op);
Plans lower(Lowering& context, const ActivationBackward& op);
Plans lower(Lowering& context, const FirstRows& op);
Plans lower(Lowering& context, const FirstRowsBackward& op);
// lower_self_attention.cpp
Plans lower(Lowering& context, const SelfAttention& op);
Plans lower(Lowering& context, const SelfAttentionBackward& op);
// lower_autoencoder.cpp
Plans lower(Lowering& context, const Reparameterize& op);
Plans lower(Lowering& context, const ReparameterizeBackward& op);
Plans lower(Lowering& context, const ElboLoss& op);
// lower_collectives.cpp
Plans lower(Lowering& context, const AllReduce& op);
Plans lower(Lowering& context, const Transfer& op);

}  // namespace gpubench::cuda
