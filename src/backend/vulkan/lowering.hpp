// How an op becomes dispatches. Each op has one `lower` overload, which lists the ways to run it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <variant>
#include <vector>

#include "backend/common/plan.hpp"
#include "backend/vulkan/instance.hpp"
#include "backend/vulkan/kernels.hpp"
#include "gpubench/backend.hpp"
#include "graph/describe.hpp"

namespace gpubench::vulkan {

// Runs on the host once the device is idle, so a routine that has one cannot be recorded.
using HostWork = std::function<void(Program&)>;

struct Command {
  std::variant<Dispatch, Copy, HostWork> work;
  bool alongside = false;  // It need not wait for the commands of its plan since the last one that did.
};

struct DispatchOptions {
  std::string variant;
  bool alongside = false;
  bool full_subgroups = false;
};

// What a plan lists its commands with, once. Addresses never change during a program's life.
struct Bindings {
  Address operator()(TensorId tensor) const { return address_of(tensor); }

  template <class Shader>
  void dispatch(const Shader& constants, const typename Shader::Arguments& arguments, std::int64_t groups,
                const DispatchOptions& options = {}) const {
    const Kernel kernel{Shader::kShader + options.variant, words_of(constants), options.full_subgroups};
    commands->push_back({Dispatch{kernel, words_of(arguments), groups}, options.alongside});
  }

  std::function<Address(TensorId)> address_of;  // 0 for an empty id.
  Address workspace = 0;                        // Shared by all ops; 256-byte aligned, its contents undefined.
  Address state = 0;                            // This op's own; 256-byte aligned, and zeroed once.
  std::vector<Command>* commands = nullptr;
};

using Plan = common::Plan<Bindings>;
using Plans = std::vector<Plan>;

struct Lowering {
  const Graph& graph;
  const DeviceInfo& card;
  const PhysicalDevice& physical;

  const Tensor& operator[](TensorId tensor) const { return graph[tensor]; }
  DType type_of(TensorId tensor) const { return tensor ? graph[tensor].dtype : DType::f32; }
  const Features& has() const { return physical.features; }
  // As many workgroups as keep the whole card at work.
  std::int64_t enough_groups() const { return 4 * std::int64_t{std::max(card.sm_count, 1)}; }
  // Throws Unsupported for images in another layout than the one that Backend::image_layout names.
  void require_channels_last(TensorId images) const {
    if (graph[images].layout != Layout::channels_last) throw Unsupported("Vulkan takes only channels-last images");
  }
};

inline constexpr std::int64_t kThreads = 256;  // Of a workgroup, unless its plan says otherwise.

constexpr std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return divide_up(a, b) * b; }

// A shader's `width`: 4 if all of these sizes and offsets are multiples of that.
inline std::int64_t width_for(std::initializer_list<std::int64_t> sizes) {
  return std::ranges::all_of(sizes, [](std::int64_t size) { return size % 4 == 0; }) ? 4 : 1;
}

// With a thread for each `width` elements.
constexpr std::int64_t groups_for(std::int64_t elements, std::int64_t width) {
  return divide_up(elements / width, kThreads);
}

// Each returns at least one plan or throws Unsupported. No memory exists yet.

template <typename Other>
Plans lower(const Lowering& /*context*/, const Other& op) {
  if (graph::is_collective(op)) throw Unsupported("Vulkan has no collectives");
  throw Unsupported("Vulkan runs ResNet-50, MobileNetV2 and language models, and has no shader for this model's " +
                    std::string(graph::kind_of(op)));
}

// lower_data.cpp
Plans lower(const Lowering& context, const Fill& op);
Plans lower(const Lowering& context, const Copy& op);
Plans lower(const Lowering& context, const Join& op);
Plans lower(const Lowering& context, const EmptyLaunch& op);
Plans lower(const Lowering& context, const Checksum& op);
Plans lower(const Lowering& context, const WriteRamp& op);
Plans lower(const Lowering& context, const Add& op);
// Sets a bit of the word at `flag` if the tensor holds NaN or infinity.
void find_non_finite(const Bindings& at, Address values, const Tensor& tensor, Address flag);
// out = add + the sum of `parts` rows of the f32 `sums` for each of its own, each times its weight if there are any.
struct PartSums {
  Address sums, out;
  DType out_type;
  std::int64_t rows, columns, parts;
  Address weights = 0, add = 0;
};
void sum_parts(const Bindings& at, const PartSums& what);
// lower_stress.cpp
Plans lower(const Lowering& context, const Wait& op);
Plans lower(const Lowering& context, const ProductLoop& op);
Plans lower(const Lowering& context, const TestMemory& op);
Plans lower(const Lowering& context, const CompareBits& op);
// lower_matmul.cpp
Plans lower(const Lowering& context, const Matmul& op);
// lower_conv.cpp
Plans lower(const Lowering& context, const Conv& op);
// lower_vision.cpp
Plans lower(const Lowering& context, const BatchNorm& op);
Plans lower(const Lowering& context, const BatchNormBackward& op);
Plans lower(const Lowering& context, const ColumnSum& op);
Plans lower(const Lowering& context, const MaxPool& op);
Plans lower(const Lowering& context, const MaxPoolBackward& op);
Plans lower(const Lowering& context, const AveragePool& op);
Plans lower(const Lowering& context, const AveragePoolBackward& op);
// lower_training.cpp
Plans lower(const Lowering& context, const CrossEntropy& op);
Plans lower(const Lowering& context, const Sgd& op);
// lower_language.cpp
Plans lower(const Lowering& context, const Convert& op);
Plans lower(const Lowering& context, const Embed& op);
Plans lower(const Lowering& context, const LastRows& op);
Plans lower(const Lowering& context, const PickToken& op);
Plans lower(const Lowering& context, const TopK& op);
// lower_linear.cpp
Plans lower(const Lowering& context, const Linear& op);
Plans lower(const Lowering& context, const ExpertLinear& op);
// lower_decoder.cpp
Plans lower(const Lowering& context, const Rope& op);
Plans lower(const Lowering& context, const RmsNorm& op);
Plans lower(const Lowering& context, const SigmoidGate& op);
Plans lower(const Lowering& context, const CausalConv& op);
Plans lower(const Lowering& context, const GatedDeltaNet& op);
// The op's `qkv` is not used: it lies at this address, with this type and row length.
void rope_and_append(const Bindings& at, const Graph& graph, const Rope& op, Address qkv, DType type, std::int64_t rows,
                     std::int64_t pitch);
// lower_attention.cpp
Plans lower(const Lowering& context, const Attention& op);

}  // namespace gpubench::vulkan
