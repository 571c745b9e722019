// A device's limits: from its row in the card table or, for an unknown card or a MIG slice, from its SM count
// and clock.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gpubench/device.hpp"

namespace gpubench {

// The id of the device's row in the table, or "".
std::string identify_card(const DeviceInfo& device);

// `unit` is "memory" or a Job::compute_unit. Nothing for a CPU, or where no figure can be had.
std::optional<Peak> peak_of(const DeviceInfo& device, std::string_view unit);

}  // namespace gpubench
