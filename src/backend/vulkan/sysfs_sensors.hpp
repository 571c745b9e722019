// The sensors that amdgpu, i915 and xe show in sysfs.
#pragma once

#include <memory>

#include "gpubench/driver.hpp"

namespace gpubench::vulkan {

// Null if none of those drivers holds the device.
std::shared_ptr<Sensors> open_sysfs_sensors(const Platform& platform, const DeviceInfo& device);

}  // namespace gpubench::vulkan
