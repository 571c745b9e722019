#include "devices/registry.hpp"

#include <algorithm>
#include <array>

#include "gpubench/errors.hpp"
#include "rules/rules.hpp"

// The build defines GPUBENCH_DRIVERS from cmake/layers.cmake, as DRIVER(name) for each backend's namespace.
// NOLINTBEGIN(bugprone-macro-parentheses): a namespace's name takes none.
#define DRIVER(backend)         \
  namespace gpubench::backend { \
  const Driver& driver();       \
  }
GPUBENCH_DRIVERS
#undef DRIVER

namespace gpubench::devices {

std::span<const Driver* const> drivers() {
#define DRIVER(backend) &backend::driver(),
  static const std::array all{GPUBENCH_DRIVERS};
#undef DRIVER
  return all;
}
// NOLINTEND(bugprone-macro-parentheses)

const Driver* find_driver(const DeviceInfo& device) {
  const auto found = std::ranges::find_if(drivers(), [&](const Driver* driver) { return driver->owns(device); });
  return found != drivers().end() ? *found : nullptr;
}

const rules::Vendor& vendor_of(const DeviceInfo& device) {
  static const rules::Vendor unknown;
  const Driver* driver = find_driver(device);
  const rules::Vendor* vendor = driver != nullptr ? driver->rules_for(device) : nullptr;
  return vendor != nullptr ? *vendor : unknown;
}

OpenDevice open_device(const Platform& platform, const DeviceInfo& device, const MonitorOptions& options, int sharers) {
  const Driver* driver = find_driver(device);
  if (driver == nullptr) throw UnusableDevice("this gpubench has no backend for " + device.id);
  OpenDevice opened{driver->open(platform, device, sharers)};
  if (auto sensors = driver->sensors(platform, device))
    opened.monitor = std::make_unique<Monitor>(std::move(sensors), platform.now, options);
  return opened;
}

std::shared_ptr<Sensors> open_sensors(const Platform& platform, const DeviceInfo& device) {
  const Driver* driver = find_driver(device);
  return driver != nullptr ? driver->sensors(platform, device) : nullptr;
}

std::string visible_devices() {
  std::string all;
  for (const Driver* driver : drivers()) all += driver->visible_devices();
  return all;
}

void set_visible_devices(const Platform& platform, const std::vector<DeviceInfo>& devices, bool with_others) {
  for (const Driver* driver : drivers()) {
    std::vector<DeviceInfo> own = devices;
    std::erase_if(own, [&](const DeviceInfo& device) { return !driver->owns(device); });
    driver->set_visible_devices(platform, own, with_others);
  }
}

}  // namespace gpubench::devices
