#include "backend/cuda/conv_graph.hpp"

#include <array>
#include <optional>

namespace gpubench::cuda {
namespace {

// Lower ids are those of the virtual tensors between operations, which have no memory.
constexpr std::int64_t kFirstStored = 'a';
constexpr std::int64_t kX = 'x', kW = 'w', kY = 'y', kBias = 'b', kAdd = 'z';

cudnnDataType_t cudnn_type(DType type) {
  if (type == DType::f16) return CUDNN_DATA_HALF;
  return type == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

// Dimensions are N, C, H, W in both layouts: only the strides differ.
Descriptor describe_tensor(const CudnnApi& api, const Tensor& tensor, std::int64_t id) {
  const std::int64_t channels = tensor.shape[1], height = tensor.shape[2], width = tensor.shape[3];
  const std::int64_t image = channels * height * width;
  return Descriptor(api, CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnn_type(tensor.dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, tensor.layout == Layout::channels_last
                                          ? Shape{image, 1, width * channels, channels}
                                          : Shape{image, height * width, width, 1})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, id < kFirstStored)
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

Descriptor describe_convolution(const CudnnApi& api, const Graph& graph, const Conv& op, const Descriptor& y) {
  const PassNames& names = kPasses.at(static_cast<std::size_t>(op.pass));
  return Descriptor(api, names.kind)
      .set(names.window, describe_window(api, op))
      .set(names.x, describe_tensor(api, graph[op.x], kX))
      .set(names.w, describe_tensor(api, graph[op.w], kW))
      .set(names.y, y)
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

struct Pointwise {
  cudnnPointwiseMode_t mode;
  std::optional<Descriptor> second;
  std::optional<double> upper_clip;
};

Descriptor describe_pointwise(const CudnnApi& api, const Pointwise& step, const Descriptor& x, const Descriptor& y) {
  Descriptor function(api, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, step.mode)
      .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  if (step.upper_clip) function.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, *step.upper_clip);
  Descriptor operation(api, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  if (step.second) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *step.second);
  return operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0F)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1.0F)
      .finalize();
}

// The precompiled engines take only this order, and only a bias of the images' type.
std::vector<Pointwise> epilogue_of(const CudnnApi& api, const Graph& graph, const Conv& op) {
  const Tensor& y = graph[op.y];
  std::vector<Pointwise> steps;
  if (op.add) steps.push_back({CUDNN_POINTWISE_ADD, describe_tensor(api, graph[op.add], kAdd)});
  if (op.bias) {
    const Tensor bias{.dtype = graph[op.bias].dtype, .shape = {1, y.shape[1], 1, 1}, .layout = y.layout};
    steps.push_back({CUDNN_POINTWISE_ADD, describe_tensor(api, bias, kBias)});
  }
  if (op.activation != Activation::none) steps.push_back({CUDNN_POINTWISE_RELU_FWD});
  if (op.activation == Activation::relu6) steps.back().upper_clip = 6;
  return steps;
}

}  // namespace

std::vector<Descriptor> describe_operations(const CudnnApi& api, const Graph& graph, const Conv& op) {
  const std::vector<Pointwise> epilogue = epilogue_of(api, graph, op);
  const Tensor& y = graph[op.y];
  const Tensor sums{.dtype = DType::f32, .shape = y.shape, .layout = y.layout};
  std::vector<Descriptor> outputs;
  for (std::int64_t i = 0; i < std::ssize(epilogue); ++i) outputs.push_back(describe_tensor(api, sums, i + 1));
  outputs.push_back(describe_tensor(api, y, kY));

  std::vector<Descriptor> operations = {describe_convolution(api, graph, op, outputs.front())};
  for (std::size_t i = 0; i < epilogue.size(); ++i) {
    operations.push_back(describe_pointwise(api, epilogue[i], outputs[i], outputs[i + 1]));
  }
  return operations;
}

std::vector<ConvOperand> conv_operands(const Conv& op) {
  std::vector<ConvOperand> all = {{kX, op.x}, {kW, op.w}, {kY, op.y}, {kBias, op.bias}, {kAdd, op.add}};
  std::erase_if(all, [](const ConvOperand& each) { return !each.tensor; });
  return all;
}

}  // namespace gpubench::cuda
