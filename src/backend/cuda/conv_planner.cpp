#include "backend/cuda/conv_planner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "gpubench/errors.hpp"
#include "graph/describe.hpp"

namespace gpubench::cuda {
namespace {

constexpr std::int64_t kSmallWorkspaceBytes = std::int64_t{64} << 20;
constexpr std::int64_t kLargeWorkspaceBytes = std::int64_t{512} << 20;

cudnnDataType_t data_type(DType type) {
  if (type == DType::f16) return CUDNN_DATA_HALF;
  return type == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

// Dimensions are N, C, H, W in both layouts: only the strides differ.
Descriptor describe_tensor(const CudnnApi& api, const Tensor& tensor, std::int64_t id) {
  const std::int64_t channels = tensor.shape[1], height = tensor.shape[2], width = tensor.shape[3];
  const std::int64_t image = channels * height * width;
  return Descriptor(api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(tensor.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, tensor.layout == Layout::channels_last
                                          ? Shape{image, 1, width * channels, channels}
                                          : Shape{image, height * width, width, 1})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16})
      .finalize();
}

Descriptor describe_window(const CudnnApi& api, const Conv& op) {
  return Descriptor(api, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, Shape{op.pad, op.pad})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, Shape{op.pad, op.pad})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, Shape{op.stride, op.stride})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, Shape{1, 1})
      .finalize();
}

struct PassNames {
  cudnnBackendDescriptorType_t kind;
  cudnnBackendAttributeName_t window, x, w, y, alpha, beta;
};

// In the order of ConvPass.
constexpr std::array<PassNames, 3> kPasses = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

Descriptor describe_operation(const CudnnApi& api, const Graph& graph, const Conv& op) {
  const PassNames& names = kPasses.at(static_cast<std::size_t>(op.pass));
  return Descriptor(api, names.kind)
      .set(names.window, describe_window(api, op))
      .set(names.x, describe_tensor(api, graph[op.x], kConvX))
      .set(names.w, describe_tensor(api, graph[op.w], kConvW))
      .set(names.y, describe_tensor(api, graph[op.y], kConvY))
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

constexpr std::uint64_t bit(int note) { return std::uint64_t{1} << note; }

// The numerical notes of engines that would do other arithmetic than the op names, or defeat the audit.
std::uint64_t forbidden_notes(DType type, const Conv& op) {
  std::uint64_t notes =
      bit(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) | bit(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
  // tf32 engines carry no other note than this, and lead the list for fp32 data.
  if (type == DType::f32 && op.math != Math::tf32) notes |= bit(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  // A last bit that changes from run to run can flip a ReLU, and with it a whole gradient.
  if (op.pass == ConvPass::forward) notes |= bit(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  return notes;
}

class Planner {
 public:
  Planner(const CudnnApi& api, const ConvTarget& target, const Graph& graph, const Conv& op, int most)
      : api_(api),
        handle_(std::get_if<cudnnHandle_t>(&target)),
        properties_(std::get_if<Descriptor>(&target)),
        operations_(api, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR),
        forbidden_(forbidden_notes(graph[op.x].dtype, op)),
        // An engine may keep a transposed copy of each tensor.
        budget_(std::max(kLargeWorkspaceBytes, 2 * (graph[op.x].bytes() + graph[op.w].bytes() + graph[op.y].bytes()))),
        most_(most) {
    operations_.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operation(api, graph, op));
    if (handle_ != nullptr) operations_.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle_);
    operations_.finalize();
  }

  std::vector<ConvPlan> plan() && {
    search(CUDNN_HEUR_MODE_A, "choice");
    // These engines are general and can be very slow, so one only stands in, or stands behind a lone favourite.
    const std::size_t favourites = plans_.size();
    most_ = std::min(most_, favourites == 1 ? 2 : 1);
    if (!done()) search(CUDNN_HEUR_MODE_FALLBACK, "fallback");
    if (favourites > 0 && plans_.size() > favourites) plans_.back().last_resort = true;
    if (plans_.empty()) throw PlanRefused(last_refusal_);
    return std::move(plans_);
  }

 private:
  bool full() const { return std::ssize(plans_) >= most_; }
  bool done() const {
    return full() &&
           std::ranges::any_of(plans_, [](auto& plan) { return plan.workspace_bytes <= kSmallWorkspaceBytes; });
  }

  std::vector<Descriptor> configurations(cudnnBackendHeurMode_t mode) {
    try {
      Descriptor heuristic(api_, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations_)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
      if (properties_ != nullptr) heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *properties_);
      heuristic.finalize();
      return heuristic.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                heuristic.count(CUDNN_ATTR_ENGINEHEUR_RESULTS));
    } catch (const PlanRefused& refusal) {
      last_refusal_ = refusal.what();
      return {};
    }
  }

  void search(cudnnBackendHeurMode_t mode, std::string_view list_name) {
    const std::vector<Descriptor> list = configurations(mode);
    for (std::size_t rank = 0; rank < list.size() && !done(); ++rank) {
      try {
        consider(list[rank], fmt::format("cuDNN {} {}", list_name, rank + 1));
      } catch (const PlanRefused& refusal) {  // A listed engine may still decline the problem.
        last_refusal_ = refusal.what();
      }
    }
  }

  void consider(const Descriptor& configuration, const std::string& name) {
    const Descriptor engine =
        configuration.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const std::uint64_t notes = engine.flags(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
    if ((notes & forbidden_) != 0) return;
    // Compiling one takes up to seconds, which only the favourite is worth: a model has dozens of convolutions.
    const std::uint64_t behaviour = engine.flags(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE);
    if ((behaviour & bit(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)) != 0 && !plans_.empty()) return;

    Descriptor plan(api_, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (handle_ != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, *handle_);
    if (properties_ != nullptr) plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *properties_);
    const std::int64_t workspace = plan.finalize().integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
    if (workspace > (full() ? kSmallWorkspaceBytes : budget_)) return;
    plans_.push_back({fmt::format("{} (engine {})", name, engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)), plan,
                      workspace, (notes & bit(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)) != 0});
  }

  const CudnnApi& api_;
  const cudnnHandle_t* handle_;
  const Descriptor* properties_;
  Descriptor operations_;
  std::uint64_t forbidden_;
  std::int64_t budget_;
  int most_;
  std::vector<ConvPlan> plans_;
  std::string last_refusal_ = "none keeps the precision that was asked for within a reasonable workspace";
};

}  // namespace

std::vector<ConvPlan> plan_convolution(const CudnnApi& api, const ConvTarget& target, const Graph& graph,
                                       const Conv& op, int most) {
  try {
    return Planner(api, target, graph, op, most).plan();
  } catch (const PlanRefused& refusal) {
    throw Unsupported(fmt::format("cuDNN {} has no engine for {} on this card: {}", api.version_name(),
                                  describe(graph, op), refusal.what()));
  }
}

}  // namespace gpubench::cuda
