// The cuDNN functions that the backend calls, and its backend descriptors.
#pragma once

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/cuda/runtime.hpp"
#include "backend/cuda/symbols.hpp"

namespace gpubench::cuda {

struct CudnnApi {
  explicit CudnnApi(const Platform& platform);  // Throws Unsupported.
  std::string version_name() const;
  void check(cudnnStatus_t status, const char* call) const;  // Throws PlanRefused.

  SharedLibrary library;
  GPUBENCH_SYMBOL(cudnnGetVersion);
  GPUBENCH_SYMBOL(cudnnGetCudartVersion);
  GPUBENCH_SYMBOL(cudnnGetErrorString);
  GPUBENCH_SYMBOL(cudnnGetLastErrorString);
  GPUBENCH_SYMBOL(cudnnCreate);
  GPUBENCH_SYMBOL(cudnnDestroy);
  GPUBENCH_SYMBOL(cudnnSetStream);
  GPUBENCH_SYMBOL(cudnnBackendCreateDescriptor);
  GPUBENCH_SYMBOL(cudnnBackendDestroyDescriptor);
  GPUBENCH_SYMBOL(cudnnBackendSetAttribute);
  GPUBENCH_SYMBOL(cudnnBackendGetAttribute);
  GPUBENCH_SYMBOL(cudnnBackendFinalize);
  GPUBENCH_SYMBOL(cudnnBackendExecute);
};

// A descriptor is created, set, finalized, then read. Copies share it, and it keeps alive those it refers to.
// Every call may throw PlanRefused.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  Descriptor(const CudnnApi& api, cudnnBackendDescriptorType_t kind);
  cudnnBackendDescriptor_t raw() const { return shared_->raw.get(); }

  Descriptor& set_array(Name name, Type type, std::int64_t count, const void* values);
  template <class T>
  Descriptor& set(Name name, Type type, T value) {
    return set_array(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(Name name, const std::vector<std::int64_t>& values);
  Descriptor& set(Name name, const Descriptor& child) { return set(name, std::vector<Descriptor>{child}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& children);
  Descriptor& finalize();

  std::int64_t integer(Name name) const;
  // A list of enumerators, as one bit for each.
  std::uint64_t flags(Name name, Type type) const;
  std::int64_t count(Name name) const;
  // Up to `most` descriptors of this kind, which the library fills in.
  std::vector<Descriptor> children(Name name, cudnnBackendDescriptorType_t kind, std::int64_t most) const;

 private:
  std::int64_t get(Name name, Type type, std::int64_t capacity, void* values) const;

  struct Shared {
    std::vector<std::shared_ptr<Shared>> referred;  // First, so that they are destroyed last.
    std::shared_ptr<void> raw;
  };
  const CudnnApi* api_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace gpubench::cuda
