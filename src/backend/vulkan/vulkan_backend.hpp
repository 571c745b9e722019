// Runs graphs on one Vulkan device.
#pragma once

#include <memory>

#include "backend/vulkan/instance.hpp"
#include "gpubench/backend.hpp"

namespace gpubench::vulkan {

// `physical` is one of the instance's, and lacks nothing. Throws UnusableDevice.
std::unique_ptr<Backend> open_backend(const Platform& platform, std::unique_ptr<Instance> instance,
                                      const PhysicalDevice& physical, const DeviceInfo& card);

}  // namespace gpubench::vulkan
