// What the driver's management library knows about the cards. Every reading is optional: absent is not zero.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gpubench/platform.hpp"
#include "system/nvml_api.hpp"

namespace gpubench::system {

// One card. Copies are cheap, keep the library started, and may be used from any thread.
class NvmlCard {
 public:
  NvmlCard(std::shared_ptr<const nvml::Api> api, nvml::Device device) : api_(std::move(api)), device_(device) {}

  std::optional<double> sm_clock_mhz() const;
  std::optional<double> memory_clock_mhz() const;
  std::optional<double> max_sm_clock_mhz() const;
  std::optional<double> temperature_c() const;
  std::optional<double> slowdown_temperature_c() const;  // Where its hardware halves the clocks. It may move.
  std::optional<double> power_w() const;
  std::optional<double> power_limit_w() const;
  std::optional<double> energy_j() const;             // Since the driver was loaded.
  std::optional<nvml::Counter> clock_events() const;  // nvml::kEvent bits.
  std::optional<int> pcie_generation() const;         // Now: an idle link slows down.
  std::optional<int> pcie_width() const;
  // Those that compute and draw nothing. Ours is one, if it has a context.
  std::optional<int> compute_processes() const;
  std::optional<std::int64_t> uncorrected_ecc_errors() const;  // Since the driver was loaded.
  bool lost() const;                                           // It has fallen off the bus.

  // For any call of the form (device, args..., T* out): `read<unsigned>(&nvml::Api::nvmlDeviceGetPowerUsage)`.
  template <class T, class Function, class... Args>
  std::optional<T> read(Function nvml::Api::*function, Args... args) const {
    T value{};
    if (nvml::call((*api_).*function, device_, args..., &value) != nvml::kSuccess) return std::nullopt;
    return value;
  }

  // For a call of any other form.
  template <class Function, class... Args>
  nvml::Status call(Function nvml::Api::*function, Args... args) const {
    return nvml::call((*api_).*function, device_, args...);
  }
  const nvml::Api& api() const { return *api_; }
  nvml::Device handle() const { return device_; }  // For a call about two cards.

 private:
  std::shared_ptr<const nvml::Api> api_;
  nvml::Device device_;
};

// Never throws: without the library or the driver, it knows nothing.
class Nvml {
 public:
  explicit Nvml(const Platform& platform);

  // What starting the library returned, such as nvml::kVersionMismatch. Absent if it is not installed.
  std::optional<nvml::Status> start_status() const { return start_status_; }
  std::string driver_version() const;  // "580.65.06", or "".
  // NVML numbers cards in its own way, so the address is the only link to CUDA's devices.
  std::optional<NvmlCard> card(const std::string& pci_address) const;

 private:
  std::shared_ptr<const nvml::Api> api_;
  std::optional<nvml::Status> start_status_;
};

}  // namespace gpubench::system
