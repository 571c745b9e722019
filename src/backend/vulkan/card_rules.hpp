// What `doctor` checks of a Vulkan device, beyond the rules for any card.
#pragma once

#include "rules/rules.hpp"

namespace gpubench::vulkan {

const rules::Vendor& rules_of(const DeviceInfo& device);

}  // namespace gpubench::vulkan
