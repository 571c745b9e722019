// What finalizing checks.
#include "tests/virtual_gpu/cudnn_descriptor.hpp"

#include <algorithm>
#include <set>

namespace gpubench::virtual_gpu {
namespace {

using std::int64_t;

cudnnStatus_t resolve_tensor(Descriptor& tensor) {
  static const std::map<cudnnDataType_t, cudaDataType> types = {
      {CUDNN_DATA_FLOAT, CUDA_R_32F}, {CUDNN_DATA_HALF, CUDA_R_16F}, {CUDNN_DATA_BFLOAT16, CUDA_R_16BF}};
  const auto type = types.find(tensor.value<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE));
  const auto extent = tensor.values<int64_t>(CUDNN_ATTR_TENSOR_DIMENSIONS);
  const auto stride = tensor.values<int64_t>(CUDNN_ATTR_TENSOR_STRIDES);
  if (type == types.end()) return bad_parameter("this data type has no double");
  if (extent.size() != 4 || stride.size() != 4 || std::ranges::min(extent) < 1 || std::ranges::min(stride) < 1) {
    return bad_parameter("a tensor needs four positive dimensions and strides");
  }
  TensorInfo& info = tensor.resolved.tensors.emplace_back();
  View& view = info.view;
  view.type = type->second;
  std::ranges::copy(extent, view.extent.begin());
  std::ranges::copy(stride, view.stride.begin());
  info.id = tensor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID);
  info.is_virtual = tensor.has(CUDNN_ATTR_TENSOR_IS_VIRTUAL) && tensor.value<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0;
  info.alignment = tensor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  return info.alignment > 0 ? CUDNN_STATUS_SUCCESS : bad_parameter("a tensor needs an alignment");
}

cudnnStatus_t resolve_convolution(Descriptor& descriptor) {
  Convolution& convolution = descriptor.resolved.convolution;
  const auto pair = [&](cudnnBackendAttributeName_t name, std::array<int64_t, 2>& into) {
    const auto values = descriptor.values<int64_t>(name);
    if (values.size() == 2) into = {values[0], values[1]};
    return values.size() == 2;
  };
  std::array<int64_t, 2> post_padding{};
  if (descriptor.value<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) != 2 ||
      !pair(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, convolution.padding) ||
      !pair(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, post_padding) ||
      !pair(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, convolution.stride) ||
      !pair(CUDNN_ATTR_CONVOLUTION_DILATIONS, convolution.dilation) || post_padding != convolution.padding ||
      std::ranges::min(convolution.stride) < 1 || std::ranges::min(convolution.dilation) < 1) {
    return bad_parameter("a convolution needs two of each padding, stride and dilation");
  }
  convolution.flip_filter =
      descriptor.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CONVOLUTION;
  descriptor.resolved.compute_type = descriptor.value<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
  return CUDNN_STATUS_SUCCESS;
}

bool shapes_agree(const Convolution& of) {
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t room =
        of.x.extent[2 + axis] + 2 * of.padding[axis] - (of.w.extent[2 + axis] - 1) * of.dilation[axis] - 1;
    if (room < 0 || of.y.extent[2 + axis] != room / of.stride[axis] + 1) return false;
  }
  return of.x.extent[0] == of.y.extent[0] && of.w.extent[0] == of.y.extent[1] && of.x.extent[1] % of.w.extent[1] == 0 &&
         of.w.extent[0] % (of.x.extent[1] / of.w.extent[1]) == 0;
}

struct OperationNames {
  Pass pass;
  cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
};

cudnnStatus_t resolve_operation(Descriptor& operation, const OperationNames& names) {
  const Resolved* geometry = child(operation, names.convolution, {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR});
  const Resolved* x = child(operation, names.x, {CUDNN_BACKEND_TENSOR_DESCRIPTOR});
  const Resolved* w = child(operation, names.w, {CUDNN_BACKEND_TENSOR_DESCRIPTOR});
  const Resolved* y = child(operation, names.y, {CUDNN_BACKEND_TENSOR_DESCRIPTOR});
  if (geometry == nullptr || x == nullptr || w == nullptr || y == nullptr) return bad_child();
  Resolved& resolved = operation.resolved = *geometry;
  Convolution& convolution = resolved.convolution;
  convolution.pass = names.pass;
  for (const auto& [tensor, role] : {std::pair{x, &Convolution::x}, {w, &Convolution::w}, {y, &Convolution::y}}) {
    resolved.tensors.push_back(tensor->tensors.front());
    resolved.tensors.back().role = role;
    convolution.*role = resolved.tensors.back().view;
  }
  convolution.alpha = operation.value<float>(names.alpha);
  convolution.beta = operation.value<float>(names.beta);
  return shapes_agree(convolution) ? CUDNN_STATUS_SUCCESS : bad_parameter("the tensors' shapes do not agree");
}

cudnnStatus_t resolve_heuristics(Descriptor& heuristics) {
  const Resolved* graph =
      child(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR});
  if (graph == nullptr) return bad_child();
  heuristics.resolved = *graph;
  heuristics.resolved.engines =
      engines_for(*graph, heuristics.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t resolve_plan(Descriptor& plan) {
  const Resolved* config = child(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, {CUDNN_BACKEND_ENGINECFG_DESCRIPTOR});
  if (config == nullptr) return bad_child();
  plan.resolved = *config;
  return config->engines.front().plans ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
}

}  // namespace

const Resolved* child(const Descriptor& parent, cudnnBackendAttributeName_t name,
                      const std::set<cudnnBackendDescriptorType_t>& types, std::size_t place) {
  const Descriptor* found = live_descriptor(parent.values<cudnnBackendDescriptor_t>(name).at(place));
  return found != nullptr && found->final && types.contains(found->type) ? &found->resolved : nullptr;
}

cudnnStatus_t bad_child() { return bad_parameter("a child descriptor is destroyed, not final or of the wrong type"); }

cudnnStatus_t resolve(Descriptor& descriptor) {
#define GPUBENCH_NAMES(pass, prefix, x, w, y) \
  { Pass::pass, prefix##x, prefix##w, prefix##y, prefix##CONV_DESC, prefix##ALPHA, prefix##BETA }
  switch (descriptor.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR: return resolve_tensor(descriptor);
    case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR: return resolve_convolution(descriptor);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return resolve_operation(descriptor, GPUBENCH_NAMES(forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y));
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return resolve_operation(descriptor, GPUBENCH_NAMES(data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY));
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return resolve_operation(descriptor,
                               GPUBENCH_NAMES(filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY));
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR: return resolve_pointwise(descriptor);
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return resolve_pointwise_operation(descriptor);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: return resolve_graph(descriptor);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR: return resolve_heuristics(descriptor);
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: return resolve_plan(descriptor);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR: return CUDNN_STATUS_SUCCESS;
    default: return bad_parameter("only the heuristics can fill this descriptor");
  }
#undef GPUBENCH_NAMES
}

}  // namespace gpubench::virtual_gpu
