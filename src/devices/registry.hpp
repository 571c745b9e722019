// The drivers of this build, and the ways to a device through its driver.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "devices/monitor.hpp"
#include "gpubench/driver.hpp"

namespace gpubench::devices {

// The default takes the cards of the first one that has any. The CPU's is last.
std::span<const Driver* const> drivers();
// Null for a device of an imported file.
const Driver* find_driver(const DeviceInfo& device);

// With no rules of its own if the device has no driver, or that has none.
const rules::Vendor& vendor_of(const DeviceInfo& device);

struct OpenDevice {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Monitor> monitor;  // Null if it has no sensors.
};
// `sharers` is how many processes share the host's memory. Throws UnusableDevice.
OpenDevice open_device(const Platform& platform, const DeviceInfo& device, const MonitorOptions& options = {},
                       int sharers = 1);
// Without opening the device. Null if it has none.
std::shared_ptr<Sensors> open_sensors(const Platform& platform, const DeviceInfo& device);

// Driver's functions of these names, over all drivers.
std::string visible_devices();
void set_visible_devices(const Platform& platform, const std::vector<DeviceInfo>& devices, bool with_others);

}  // namespace gpubench::devices
