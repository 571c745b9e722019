// NVIDIA's management library, opened at run time. A call that the installed driver lacks fails like any other.
#pragma once

#ifndef GPUBENCH_NVML_SUBSET
// Old drivers have only the deprecated calls, and the header shows the versioned ones only on request.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#else
#include "backend/nvidia/nvml_subset.h"
#endif

#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "gpubench/platform.hpp"

// One of the library's functions, with the type that the header gives it.
#define GPUBENCH_NVML(name) ::gpubench::nvidia::Symbol<decltype(::name)>(#name)

namespace gpubench::nvidia {

template <class Function>
struct Symbol {
  explicit Symbol(const char* symbol) : name(symbol) {}
  const char* name;
};

struct NvmlCard;

// Never throws. Copies are cheap, keep the library started, and may be used from any thread.
class Nvml {
 public:
  explicit Nvml(const Platform& platform);

  // What starting the library returned. Absent if it is not installed.
  std::optional<nvmlReturn_t> start_status() const { return start_status_; }
  std::string driver_version() const;  // "580.65.06", or "".
  // NVML numbers cards in its own way, so the address is the only link to another API's devices.
  std::optional<NvmlCard> card(const std::string& pci_address) const;

  template <class Function>
  nvmlReturn_t call(Symbol<Function> symbol, auto... args) const {
    void* function = library_ ? library_->symbol(symbol.name) : nullptr;
    return function != nullptr ? reinterpret_cast<Function*>(function)(args...) : NVML_ERROR_FUNCTION_NOT_FOUND;
  }

 private:
  std::shared_ptr<const SharedLibrary> library_;
  std::optional<nvmlReturn_t> start_status_;
};

struct NvmlCard {
  Nvml library;
  nvmlDevice_t handle = nullptr;

  nvmlReturn_t call(auto symbol, auto... args) const { return library.call(symbol, handle, args...); }

  // For a call whose last argument takes its answer.
  template <class... Params>
  auto read(Symbol<nvmlReturn_t(Params...)> symbol, auto... args) const {
    std::remove_pointer_t<std::tuple_element_t<sizeof...(Params) - 1, std::tuple<Params...>>> value{};
    return call(symbol, args..., &value) == NVML_SUCCESS ? std::optional(value) : std::nullopt;
  }
};

}  // namespace gpubench::nvidia
