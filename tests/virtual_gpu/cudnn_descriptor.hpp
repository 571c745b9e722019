// A descriptor of cuDNN's backend API: attributes are set, checked by finalizing, and then read.
#pragma once

#include <cudnn.h>

#include <cstring>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "tests/virtual_gpu/library.hpp"

struct cudnnContext {
  const gpubench::virtual_gpu::Device* device = nullptr;
  cudaStream_t stream = nullptr;
};

namespace gpubench::virtual_gpu {

using Notes = std::vector<cudnnBackendNumericalNote_t>;

struct Engine {
  std::int64_t index = 0;
  int rank = 0;
  Notes notes;
  Rounding rounding;
  std::int64_t workspace_bytes = 0;
  bool plans = true;      // A listed engine may still refuse to be planned.
  bool compiles = false;  // At run time.
  Transform transform;
};

struct TensorInfo {
  View view;
  std::int64_t id = 0, alignment = 0;
  bool is_virtual = false;
  View Convolution::*role = nullptr;  // Once it is an operand of a convolution or a graph.
};

// What a descriptor knows once it is final. Each takes it over from its child, and adds its own part.
struct Resolved {
  Convolution convolution;
  std::vector<TensorInfo> tensors;  // Of a convolution x, w and y; of a pointwise operation x, y and any b.
  cudnnDataType_t compute_type{};
  cudnnPointwiseMode_t mode{};
  bool clipped = false;  // A ReLU has an upper bound.
  bool fused = false, known_pattern = false;
  std::int64_t alignment = 0;  // The least that any tensor declares.
  const Device* device = nullptr;
  std::vector<Engine> engines;  // The heuristic's list, or the one engine of a configuration or plan.
};

struct Descriptor {
  cudnnBackendDescriptorType_t type{};
  std::map<cudnnBackendAttributeName_t, std::vector<std::byte>> attributes;
  bool final = false;
  Resolved resolved;

  bool has(cudnnBackendAttributeName_t name) const { return attributes.contains(name); }
  template <class T>
  std::vector<T> values(cudnnBackendAttributeName_t name) const {
    const std::vector<std::byte>& bytes = attributes.at(name);
    std::vector<T> result(bytes.size() / sizeof(T));
    std::memcpy(static_cast<void*>(result.data()), bytes.data(), bytes.size());
    return result;
  }
  template <class T>
  T value(cudnnBackendAttributeName_t name) const {
    return values<T>(name).at(0);
  }
};

// Null unless it was created and not yet destroyed.
Descriptor* live_descriptor(cudnnBackendDescriptor_t handle);
// Null unless that place of the attribute holds a final descriptor of such a type.
const Resolved* child(const Descriptor& parent, cudnnBackendAttributeName_t name,
                      const std::set<cudnnBackendDescriptorType_t>& types, std::size_t place = 0);

// Every required attribute has been set, with the right type.
cudnnStatus_t resolve(Descriptor& descriptor);
cudnnStatus_t resolve_pointwise(Descriptor& function);
cudnnStatus_t resolve_pointwise_operation(Descriptor& operation);
cudnnStatus_t resolve_graph(Descriptor& graph);

std::vector<Engine> engines_for(const Resolved& graph, cudnnBackendHeurMode_t mode);

// Keeps the reason for cudnnGetLastErrorString.
cudnnStatus_t bad_parameter(std::string_view why);
cudnnStatus_t bad_child();

}  // namespace gpubench::virtual_gpu
