#include "backend/cuda/cudnn_api.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace gpubench::cuda {

CudnnApi::CudnnApi(const Platform& platform)
    : library(require_library(
          platform, "libcudnn.so.9",
          fmt::format(
              "convolutions need cuDNN 9: install it (`pip install {}` does), or add its folder to LD_LIBRARY_PATH",
              CUDART_VERSION < 13000 ? "nvidia-cudnn-cu12==9.10.2.21" : "nvidia-cudnn-cu13"))) {}

std::string CudnnApi::version_name() const {
  const std::size_t version = cudnnGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

void CudnnApi::check(cudnnStatus_t status, const char* call) const {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 256> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  const std::string_view lines = detail.data();
  throw PlanRefused(fmt::format("{} gave {}{}{}", call, cudnnGetErrorString(status), lines.empty() ? "" : ": ",
                                lines.substr(0, lines.find('\n'))),
                    status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                        status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
}

Descriptor::Descriptor(const CudnnApi& api, cudnnBackendDescriptorType_t kind) : api_(&api) {
  cudnnBackendDescriptor_t created = nullptr;
  api.check(api.cudnnBackendCreateDescriptor(kind, &created), "cudnnBackendCreateDescriptor");
  shared_->raw.reset(created, api.cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set_array(Name name, Type type, std::int64_t count, const void* values) {
  api_->check(api_->cudnnBackendSetAttribute(raw(), name, type, count, values), "cudnnBackendSetAttribute");
  return *this;
}

Descriptor& Descriptor::set(Name name, const std::vector<std::int64_t>& values) {
  return set_array(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& children) {
  std::vector<cudnnBackendDescriptor_t> raws;
  for (const Descriptor& child : children) {
    shared_->referred.push_back(child.shared_);
    raws.push_back(child.raw());
  }
  return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(raws), static_cast<const void*>(raws.data()));
}

Descriptor& Descriptor::finalize() {
  api_->check(api_->cudnnBackendFinalize(raw()), "cudnnBackendFinalize");
  return *this;
}

std::int64_t Descriptor::get(Name name, Type type, std::int64_t capacity, void* values) const {
  std::int64_t found = 0;
  api_->check(api_->cudnnBackendGetAttribute(raw(), name, type, capacity, &found, values), "cudnnBackendGetAttribute");
  return found;
}

std::int64_t Descriptor::integer(Name name) const {
  std::int64_t value = 0;
  get(name, CUDNN_TYPE_INT64, 1, &value);
  return value;
}

std::uint64_t Descriptor::flags(Name name, Type type) const {
  // The library may be newer than the headers, so it is asked for the count.
  std::vector<std::int32_t> values(get(name, type, 0, nullptr));
  if (values.empty()) return 0;
  values.resize(std::min(get(name, type, std::ssize(values), values.data()), std::ssize(values)));
  std::uint64_t bits = 0;
  for (const std::int32_t value : values) bits |= value < 64 ? std::uint64_t{1} << value : 0;
  return bits;
}

std::int64_t Descriptor::count(Name name) const { return get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr); }

std::vector<Descriptor> Descriptor::children(Name name, cudnnBackendDescriptorType_t kind, std::int64_t most) const {
  if (most == 0) return {};
  std::vector<Descriptor> list;
  std::vector<cudnnBackendDescriptor_t> raws;
  for (std::int64_t i = 0; i < most; ++i) {
    list.emplace_back(*api_, kind).shared_->referred.push_back(shared_);
    raws.push_back(list.back().raw());
  }
  const std::int64_t filled = get(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(raws.data()));
  list.erase(list.begin() + std::min(filled, most), list.end());
  return list;
}

}  // namespace gpubench::cuda
