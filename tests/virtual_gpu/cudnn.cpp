// cuDNN: the calls of the backend API, for graphs of one convolution and its epilogue.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <string>

#include "tests/virtual_gpu/cudnn_descriptor.hpp"

using namespace gpubench::virtual_gpu;

namespace {

using Schema = std::map<cudnnBackendAttributeName_t, cudnnBackendAttributeType_t>;

bool is_optional(cudnnBackendAttributeName_t name) {
  return name == CUDNN_ATTR_TENSOR_IS_VIRTUAL || name == CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP ||
         name == CUDNN_ATTR_OPERATION_POINTWISE_BDESC;
}

// The attributes that each descriptor takes, and unless they are optional needs before it can be finalized.
const Schema& schema_of(cudnnBackendDescriptorType_t type) {
  constexpr auto kInteger = CUDNN_TYPE_INT64, kChild = CUDNN_TYPE_BACKEND_DESCRIPTOR;
#define GPUBENCH_OPERATION(prefix, x, w, y)                                                     \
  {                                                                                             \
    {prefix##x, kChild}, {prefix##w, kChild}, {prefix##y, kChild}, {prefix##CONV_DESC, kChild}, \
        {prefix##ALPHA, CUDNN_TYPE_FLOAT}, {                                                    \
      prefix##BETA, CUDNN_TYPE_FLOAT                                                            \
    }                                                                                           \
  }
  static const std::map<cudnnBackendDescriptorType_t, Schema> schemas = {
      {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
       {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, kInteger},
        {CUDNN_ATTR_TENSOR_STRIDES, kInteger},
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, kInteger},
        {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kInteger}}},
      {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
       {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, kInteger},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, kInteger},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, kInteger},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, kInteger},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, kInteger}}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       GPUBENCH_OPERATION(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       GPUBENCH_OPERATION(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY)},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       GPUBENCH_OPERATION(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY)},
      {CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
       {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE},
        {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE},
        {CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE}}},
      {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kChild},
        {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, kChild},
        {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, kChild},
        {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, kChild},
        {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT},
        {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT}}},
      {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
       {{CUDNN_ATTR_OPERATIONGRAPH_OPS, kChild}, {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
       {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kChild}, {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}}},
      {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
       {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kChild}, {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE}}},
      {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
       {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kInteger},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}}},
  };
#undef GPUBENCH_OPERATION
  static const Schema none;
  return schemas.contains(type) ? schemas.at(type) : none;
}

std::size_t element_bytes(cudnnBackendAttributeType_t type) {
  const bool wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_BACKEND_DESCRIPTOR || type == CUDNN_TYPE_HANDLE ||
                    type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_DOUBLE;
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  return wide ? 8 : 4;
}

thread_local std::string last_error;

std::map<cudnnBackendDescriptor_t, std::unique_ptr<Descriptor>>& descriptors() {
  static auto* const live = new std::map<cudnnBackendDescriptor_t, std::unique_ptr<Descriptor>>;  // Outlives its users.
  return *live;
}

struct Request {
  cudnnBackendAttributeType_t type;
  std::int64_t room;
  std::int64_t* count;
  void* values;

  template <class T>
  cudnnStatus_t answer(cudnnBackendAttributeType_t actual, const std::vector<T>& available) const {
    if (type != actual) return bad_parameter("an attribute is read as the wrong type");
    const std::int64_t given = std::min(room, std::ssize(available));
    std::copy_n(available.begin(), given, static_cast<T*>(values));
    if (count != nullptr) *count = room == 0 ? std::ssize(available) : given;
    return CUDNN_STATUS_SUCCESS;
  }

  // Descriptors are read into ones that the caller has created.
  cudnnStatus_t answer_with_engines(cudnnBackendDescriptorType_t expected, const Resolved& owner) const {
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) return bad_parameter("an attribute is read as the wrong type");
    const std::int64_t given = std::min(room, std::ssize(owner.engines));
    for (std::int64_t i = 0; i < given; ++i) {
      Descriptor* target = live_descriptor(static_cast<cudnnBackendDescriptor_t*>(values)[i]);
      if (target == nullptr || target->type != expected) return bad_parameter("results need descriptors to go into");
      target->resolved = owner;
      target->resolved.engines = {owner.engines[i]};
      target->final = true;
    }
    // The first count is only an upper bound.
    if (count != nullptr) *count = room == 0 ? std::ssize(owner.engines) + 1 : given;
    return CUDNN_STATUS_SUCCESS;
  }
};

// Gives the tensors their addresses.
cudnnStatus_t bind(Convolution& convolution, const Resolved& plan, const Descriptor& pack) {
  const auto ids = pack.values<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack.values<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  if (ids.size() != plan.tensors.size() || pointers.size() != ids.size()) {
    return bad_parameter("the pack must hold each tensor that is not virtual, and no other");
  }
  for (const TensorInfo& tensor : plan.tensors) {
    const std::size_t position = std::ranges::find(ids, tensor.id) - ids.begin();
    if (position >= ids.size() || pointers[position] == nullptr) return bad_parameter("the pack lacks a tensor");
    if (!is_aligned(pointers[position], tensor.alignment))
      return bad_parameter("a tensor is less aligned than declared");
    (convolution.*tensor.role).data = pointers[position];
  }
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

namespace gpubench::virtual_gpu {

Descriptor* live_descriptor(cudnnBackendDescriptor_t handle) {
  const std::scoped_lock lock(machine().mutex);
  return descriptors().contains(handle) ? static_cast<Descriptor*>(handle) : nullptr;
}

cudnnStatus_t bad_parameter(std::string_view why) {
  last_error = why;
  return refuse(CUDNN_STATUS_BAD_PARAM, why);
}

}  // namespace gpubench::virtual_gpu

size_t cudnnGetVersion() { return profile().needs_cuda_12() ? 91002 : CUDNN_VERSION; }
size_t cudnnGetCudartVersion() { return profile().needs_cuda_12() ? 12090 : CUDART_VERSION; }
void cudnnGetLastErrorString(char* message, size_t room) { std::snprintf(message, room, "%s", last_error.c_str()); }

const char* cudnnGetErrorString(cudnnStatus_t status) {
  switch (CUDNN_STATUS_CATEGORY(status)) {
    case CUDNN_STATUS_SUCCESS: return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_BAD_PARAM: return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_NOT_SUPPORTED: return "CUDNN_STATUS_NOT_SUPPORTED";
    case CUDNN_STATUS_EXECUTION_FAILED: return "CUDNN_STATUS_EXECUTION_FAILED";
    default: return "CUDNN_STATUS_NOT_INITIALIZED";
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const Device* device = device_for_new_handle();
  if (device == nullptr) return CUDNN_STATUS_NOT_INITIALIZED;
  *handle = new cudnnContext{device};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* handle) {
  const std::scoped_lock lock(machine().mutex);
  auto descriptor = std::make_unique<Descriptor>(Descriptor{type});
  *handle = descriptor.get();
  descriptors()[*handle] = std::move(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle) {
  const std::scoped_lock lock(machine().mutex);
  return descriptors().erase(handle) > 0 ? CUDNN_STATUS_SUCCESS : bad_parameter("a descriptor is destroyed twice");
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  Descriptor* descriptor = live_descriptor(handle);
  if (descriptor == nullptr || descriptor->final) return bad_parameter("a descriptor is set after it was finalized");
  const Schema& schema = schema_of(descriptor->type);
  if (!schema.contains(name) || schema.at(name) != type || count < 1 || values == nullptr) {
    return bad_parameter("an attribute has the wrong name, type or count");
  }
  const auto* bytes = static_cast<const std::byte*>(values);
  descriptor->attributes[name].assign(bytes, bytes + count * element_bytes(type));
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle) {
  Descriptor* descriptor = live_descriptor(handle);
  if (descriptor == nullptr || descriptor->final) return bad_parameter("a descriptor is finalized twice");
  for (const auto& [name, type] : schema_of(descriptor->type)) {
    if (!descriptor->has(name) && !is_optional(name)) return bad_parameter("an attribute is missing");
  }
  const cudnnStatus_t status = resolve(*descriptor);
  descriptor->final = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t* count, void* values) {
  const Descriptor* descriptor = live_descriptor(handle);
  if (descriptor == nullptr || !descriptor->final) return bad_parameter("a descriptor is read before it is final");
  const Request request{type, room, count, values};
  const Resolved& resolved = descriptor->resolved;
  const auto asks = [&](cudnnBackendDescriptorType_t owner, cudnnBackendAttributeName_t attribute) {
    return descriptor->type == owner && name == attribute;
  };
  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS)) {
    return request.answer_with_engines(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, resolved);
  }
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE)) {
    return request.answer_with_engines(CUDNN_BACKEND_ENGINE_DESCRIPTOR, resolved);
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX)) {
    return request.answer(CUDNN_TYPE_INT64, std::vector{resolved.engines.front().index});
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE)) {
    return request.answer(CUDNN_TYPE_NUMERICAL_NOTE, resolved.engines.front().notes);
  }
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE)) {
    return request.answer(CUDNN_TYPE_BEHAVIOR_NOTE, std::vector(resolved.engines.front().compiles ? 1 : 0,
                                                                CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION));
  }
  if (asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)) {
    return request.answer(CUDNN_TYPE_INT64, std::vector{resolved.engines.front().workspace_bytes});
  }
  return bad_parameter("this attribute has no double");
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_handle,
                                  cudnnBackendDescriptor_t pack_handle) {
  const Descriptor *plan = live_descriptor(plan_handle), *pack = live_descriptor(pack_handle);
  if (plan == nullptr || plan->type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR || !plan->final || pack == nullptr ||
      pack->type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR || !pack->final) {
    return bad_parameter("execution needs a final plan and a final variant pack");
  }
  const Engine& engine = plan->resolved.engines.front();
  Convolution convolution = plan->resolved.convolution;
  convolution.rounding = engine.rounding;
  convolution.transform = engine.transform;
  if (const cudnnStatus_t status = bind(convolution, plan->resolved, *pack); status != CUDNN_STATUS_SUCCESS)
    return status;
  void* const workspace = pack->value<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  if (!is_aligned(workspace, 16)) return bad_parameter("the workspace is misaligned");
  std::vector<View> operands;
  for (const TensorInfo& tensor : plan->resolved.tensors) operands.push_back(convolution.*tensor.role);
  const Outcome outcome =
      queue_library_work(handle->device, handle->stream,
                         {[convolution] { convolution.run(); }, operands, convolution.output(), convolution.flops(),
                          engine.rank, workspace, static_cast<std::size_t>(engine.workspace_bytes)});
  if (outcome == Outcome::declined) return CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT;
  return outcome == Outcome::queued ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDART;
}

const Symbols& gpubench::virtual_gpu::cudnn_symbols() {
  static const Symbols symbols = {
      GPUBENCH_SYMBOL(cudnnGetVersion),
      GPUBENCH_SYMBOL(cudnnGetCudartVersion),
      GPUBENCH_SYMBOL(cudnnGetLastErrorString),
      GPUBENCH_SYMBOL(cudnnGetErrorString),
      GPUBENCH_SYMBOL(cudnnCreate),
      GPUBENCH_SYMBOL(cudnnDestroy),
      GPUBENCH_SYMBOL(cudnnSetStream),
      GPUBENCH_SYMBOL(cudnnBackendCreateDescriptor),
      GPUBENCH_SYMBOL(cudnnBackendDestroyDescriptor),
      GPUBENCH_SYMBOL(cudnnBackendSetAttribute),
      GPUBENCH_SYMBOL(cudnnBackendFinalize),
      GPUBENCH_SYMBOL(cudnnBackendGetAttribute),
      GPUBENCH_SYMBOL(cudnnBackendExecute),
  };
  return symbols;
}
