// From the loader's devices to gpubench's: their numbers, their descriptions, and which the default takes.
#pragma once

#include <cstddef>
#include <vector>

#include "backend/vulkan/instance.hpp"
#include "gpubench/driver.hpp"

namespace gpubench::vulkan {

// For each N of vulkan:N, the device's place in the loader's list. Discrete cards come first, by PCI address, then
// integrated GPUs, then software drivers. A card that two drivers list is there once.
std::vector<std::size_t> numbering_of(const std::vector<PhysicalDevice>& listed);

Survey::Device survey_device(const Platform& platform, const PhysicalDevice& device, int index);

// All but the loader's own version.
Survey survey_devices(const Platform& platform, const std::vector<PhysicalDevice>& listed);

}  // namespace gpubench::vulkan
