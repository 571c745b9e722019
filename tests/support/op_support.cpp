#include "tests/support/op_support.hpp"

#include <algorithm>
#include <type_traits>

namespace gpubench::testing {
namespace {

Support only_if(bool has) { return has ? Support::required : Support::refused; }

template <class T, class... Others>
constexpr bool kIsOneOf = (std::is_same_v<T, Others> || ...);

class SupportTable {
 public:
  SupportTable(const DeviceInfo& device, const Graph& graph) : device_(device), graph_(graph) {}

  template <class AnyOp>
  Support operator()(const AnyOp& /*op*/) const {
    return Support::required;
  }

  Support operator()(const Matmul& op) const {
    const DType type = graph_[op.a].dtype;
    return !device_.is_gpu() && op.may_widen && is_16_bit(type) ? Support::required : product(type, op.math);
  }
  Support operator()(const Conv& op) const { return product(graph_[op.x].dtype, op.math); }

  Support operator()(const SelfAttention& op) const { return attention(op.qkv, op.math); }
  Support operator()(const SelfAttentionBackward& op) const { return attention(op.qkv, op.math); }

  Support operator()(const BatchNorm& op) const { return images(op.x); }
  Support operator()(const BatchNormBackward& op) const { return images(op.x); }
  Support operator()(const MaxPool& op) const { return images(op.x); }
  Support operator()(const MaxPoolBackward& op) const { return images(op.dx); }
  Support operator()(const AveragePool& op) const { return images(op.x); }
  Support operator()(const AveragePoolBackward& op) const { return images(op.dx); }

 private:
  Support product(DType type, Math math) const {
    if (!device_.is_gpu()) {
      if (math != Math::full) return Support::refused;
      return type == DType::f32 ? Support::required : Support::optional;
    }
    const int capability = device_.compute_capability;
    if (math == Math::fp16_sum) return only_if(capability >= 53 && capability != 61);
    if (math == Math::tf32 || type == DType::bf16) return only_if(capability >= 80);
    if (type == DType::f8) return only_if(capability >= 89);
    return only_if(type != DType::i8 || capability >= 61);
  }

  // A CPU computes it in fp32, whatever the type.
  Support attention(TensorId qkv, Math math) const {
    if (device_.is_gpu()) return product(graph_[qkv].dtype, math);
    return math == Math::full ? Support::required : Support::optional;
  }

  Support images(TensorId id) const { return only_if(device_.is_gpu() || graph_[id].layout == Layout::channels_last); }

  const DeviceInfo& device_;
  const Graph& graph_;
};

// Vulkan has the ops of the convolutional networks and the language models, on channels-last images.
class VulkanSupportTable {
 public:
  explicit VulkanSupportTable(const Graph& graph) : graph_(graph) {}

  template <class AnyOp>
  Support operator()(const AnyOp& op) const {
    if constexpr (kIsOneOf<AnyOp, Conv, BatchNorm, BatchNormBackward, MaxPool, AveragePool>) {
      if (graph_[op.x].layout != Layout::channels_last) return Support::refused;
    } else if constexpr (kIsOneOf<AnyOp, MaxPoolBackward, AveragePoolBackward>) {
      if (graph_[op.dx].layout != Layout::channels_last) return Support::refused;
    }
    if constexpr (std::is_same_v<AnyOp, Conv>) return only_if(op.math == Math::full);
    return only_if(!kIsOneOf<AnyOp, Unfold, AddPositions, AddPositionsBackward, LayerNorm, LayerNormBackward, Gelu,
                             ActivationBackward, SelfAttention, SelfAttentionBackward, FirstRows, FirstRowsBackward,
                             Reparameterize, ReparameterizeBackward, ElboLoss>);
  }

  Support operator()(const Fill& op) const { return only_if(graph_[op.out].dtype != DType::f8); }

  Support operator()(const Matmul& op) const {
    const DType type = graph_[op.a].dtype;
    if (op.math == Math::tf32 || type == DType::f8) return Support::refused;
    return op.math == Math::fp16_sum || type == DType::f64 || type == DType::i8 ? Support::optional : Support::required;
  }

 private:
  const Graph& graph_;
};

}  // namespace

Support expected_support(const DeviceInfo& device, const Graph& graph) {
  Support least = Support::required;
  for (const Routine& routine : graph.routines) {
    for (const Op& op : routine.ops) {
      least = std::max(least, device.scheme() == "vulkan" ? std::visit(VulkanSupportTable(graph), op)
                                                          : std::visit(SupportTable(device, graph), op));
    }
  }
  return least;
}

}  // namespace gpubench::testing
