// Operation graphs: one convolution, and then the pointwise operations of its epilogue.
#include <algorithm>
#include <set>

#include "tests/virtual_gpu/cudnn_descriptor.hpp"

namespace gpubench::virtual_gpu {
namespace {

bool is_bias(const View& bias, const View& y) {
  return bias.extent == std::array<std::int64_t, 4>{1, y.extent[1], 1, 1};
}

// Of all chains, the real library has precompiled engines only for [add] bias [relu], with operands of y's type.
bool take_epilogue(Resolved& graph, std::vector<const Resolved*> steps) {
  Convolution& convolution = graph.convolution;
  const View& y = convolution.y;
  const auto take = [&](cudnnPointwiseMode_t mode, const auto& fits) -> const Resolved* {
    const Resolved* step = steps.empty() ? nullptr : steps.front();
    if (step == nullptr || step->mode != mode || !fits(step->tensors.back().view)) return nullptr;
    steps.erase(steps.begin());
    return step;
  };
  const auto take_addend = [&](View Convolution::*role, const auto& fits) {
    const Resolved* step =
        take(CUDNN_POINTWISE_ADD, [&](const View& view) { return view.type == y.type && fits(view); });
    if (step == nullptr) return false;
    graph.tensors.push_back(step->tensors.back());
    graph.tensors.back().role = role;
    convolution.*role = step->tensors.back().view;
    return true;
  };
  // With one pixel, `add` has the shape of a bias.
  if (steps.size() > 1 && steps[1]->mode == CUDNN_POINTWISE_ADD) {
    take_addend(&Convolution::add,
                [&](const View& view) { return view.extent == y.extent && view.stride == y.stride; });
  }
  if (!take_addend(&Convolution::bias, [&](const View& view) { return is_bias(view, y); })) return false;
  if (const Resolved* relu = take(CUDNN_POINTWISE_RELU_FWD, [](const View&) { return true; })) {
    convolution.low = 0;
    convolution.high = relu->convolution.high;
    graph.clipped = relu->clipped;
  }
  return steps.empty() && convolution.pass == Pass::forward;
}

}  // namespace

cudnnStatus_t resolve_pointwise(Descriptor& function) {
  Resolved& resolved = function.resolved;
  resolved.mode = function.value<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  resolved.clipped = function.has(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP);
  if (resolved.clipped) resolved.convolution.high = function.value<double>(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP);
  const bool known =
      resolved.mode == CUDNN_POINTWISE_RELU_FWD || (resolved.mode == CUDNN_POINTWISE_ADD && !resolved.clipped);
  return known && function.value<cudnnDataType_t>(CUDNN_ATTR_POINTWISE_MATH_PREC) == CUDNN_DATA_FLOAT
             ? CUDNN_STATUS_SUCCESS
             : bad_parameter("this pointwise function has no double");
}

cudnnStatus_t resolve_pointwise_operation(Descriptor& operation) {
  const Resolved* function =
      child(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {CUDNN_BACKEND_POINTWISE_DESCRIPTOR});
  if (function == nullptr) return bad_child();
  Resolved& resolved = operation.resolved = *function;
  if (operation.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) != (resolved.mode == CUDNN_POINTWISE_ADD)) {
    return bad_parameter("a pointwise operation has the wrong number of operands");
  }
  for (const auto name : {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_YDESC,
                          CUDNN_ATTR_OPERATION_POINTWISE_BDESC}) {
    if (!operation.has(name)) continue;
    const Resolved* tensor = child(operation, name, {CUDNN_BACKEND_TENSOR_DESCRIPTOR});
    if (tensor == nullptr) return bad_child();
    resolved.tensors.push_back(tensor->tensors.front());
  }
  for (const auto name : {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2}) {
    if (operation.value<float>(name) != 1) return bad_parameter("a scaled pointwise operand has no double");
  }
  const View &x = resolved.tensors[0].view, &y = resolved.tensors[1].view;
  return x.extent == y.extent && x.stride == y.stride ? CUDNN_STATUS_SUCCESS
                                                      : bad_parameter("the tensors' shapes do not agree");
}

cudnnStatus_t resolve_graph(Descriptor& graph) {
  const Resolved* first = child(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS,
                                {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                 CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                 CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR});
  if (first == nullptr) return bad_child();
  Resolved& resolved = graph.resolved = *first;
  resolved.device = graph.value<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)->device;

  std::vector<const Resolved*> steps;
  std::multiset<std::int64_t> ids;
  TensorInfo y = resolved.tensors.back();
  for (std::size_t i = 1; i < graph.values<cudnnBackendDescriptor_t>(CUDNN_ATTR_OPERATIONGRAPH_OPS).size(); ++i) {
    const Resolved* step =
        child(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR}, i);
    if (step == nullptr) return bad_child();
    if (step->tensors[0].id != y.id || !y.is_virtual || y.view.type != CUDA_R_32F) {
      return bad_parameter("an operation must read the virtual fp32 output of the one before");
    }
    ids.insert(y.id);
    y = step->tensors[1];
    steps.push_back(step);
  }
  y.role = &Convolution::y;
  resolved.tensors.back() = y;
  resolved.convolution.y = y.view;
  resolved.fused = !steps.empty();
  resolved.known_pattern = steps.empty() || take_epilogue(resolved, steps);

  for (const TensorInfo& tensor : resolved.tensors) {
    if (tensor.is_virtual) return bad_parameter("an input or the output of a graph is virtual");
    ids.insert(tensor.id);
  }
  resolved.alignment = std::ranges::min(resolved.tensors, {}, &TensorInfo::alignment).alignment;
  return std::ranges::adjacent_find(ids) == ids.end() ? CUDNN_STATUS_SUCCESS : bad_parameter("two tensors share an id");
}

}  // namespace gpubench::virtual_gpu
