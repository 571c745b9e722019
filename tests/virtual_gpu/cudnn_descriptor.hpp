// A descriptor of cuDNN's backend API: attributes are set, checked by finalizing, and then read.
#pragma once

#include <cudnn.h>

#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "tests/virtual_gpu/library.hpp"

struct cudnnContext {
  const gpubench::virtual_gpu::Device* device = nullptr;
  cudaStream_t stream = nullptr;
};

namespace gpubench::virtual_gpu {

struct Engine {
  std::int64_t index = 0;
  int rank = 0;
  std::vector<cudnnBackendNumericalNote_t> notes;
  Rounding rounding;
  std::int64_t workspace_bytes = 0;
  bool plans = true;  // A listed engine may still refuse to be planned.
};

// What a descriptor knows once it is final. Each takes it over from its child, and adds its own part.
struct Resolved {
  Convolution convolution;            // A tensor is its x.
  std::array<std::int64_t, 3> ids{};  // Of x, w and y.
  std::int64_t alignment = 0;         // The least that any tensor declares.
  cudnnDataType_t compute_type{};
  const Device* device = nullptr;
  std::vector<Engine> engines;  // The heuristic's list, or the one engine of a configuration or plan.
};

struct Descriptor {
  cudnnBackendDescriptorType_t type{};
  std::map<cudnnBackendAttributeName_t, std::vector<std::byte>> attributes;
  bool final = false;
  Resolved resolved;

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
// Every attribute has been set, with the right type.
cudnnStatus_t resolve(Descriptor& descriptor);
// Keeps the reason for cudnnGetLastErrorString.
cudnnStatus_t bad_parameter(std::string_view why);

}  // namespace gpubench::virtual_gpu
