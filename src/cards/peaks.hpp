// A device's limits: from its row in the card table or, for an unknown card or a MIG slice, from its SM count
// and clock.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "gpubench/device.hpp"

namespace gpubench::cards {

// The id of the row whose name, compute capability, SM count and memory the device has, or "". For a Vulkan
// device, the one that recognise_card gave it.
std::string identify_card(const DeviceInfo& device);

// `unit` is "memory" or a Job::compute_unit. Nothing for a CPU, or where no figure can be had. "fp64" means the
// tensor cores where they take it, as a library uses them; "fp64_fma" always means the ordinary cores.
std::optional<Peak> peak_of(const DeviceInfo& device, std::string_view unit);

}  // namespace gpubench::cards
