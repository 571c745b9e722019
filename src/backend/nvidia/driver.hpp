// All of the CUDA driver that needs no toolkit. Even a build without one names the cards, and says what they lack.
#pragma once

#include "gpubench/driver.hpp"

namespace gpubench::nvidia {

class CudaDriverBase : public Driver {
 public:
  std::string_view scheme() const final { return "cuda"; }
  Survey survey(const Platform& platform) const final;
  void scan(const Platform& platform, Survey& survey) const final;
  // Also the cards that only the PCI bus shows, whose ids are "pci:" and an address.
  bool owns(const DeviceInfo& device) const final { return Driver::owns(device) || device.scheme() == "pci"; }
  std::shared_ptr<Sensors> sensors(const Platform& platform, const DeviceInfo& device) const final;
  void add_topology(const Platform& platform, Topology& topology) const final;
  const rules::Vendor* vendor_rules() const final;
  std::string visible_devices() const final;
  void set_visible_devices(const Platform& platform, const std::vector<DeviceInfo>& devices,
                           bool with_others) const final;

 private:
  // What the CUDA runtime finds, to which `survey` adds what NVML and the card table know.
  virtual Survey survey_runtime() const = 0;
};

// From the compute capability and the name.
Capabilities capabilities_of(const DeviceInfo& card);

}  // namespace gpubench::nvidia
