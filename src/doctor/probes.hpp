// The ordinary cases that `doctor` runs.
#pragma once

#include <string>
#include <vector>

#include "gpubench/params.hpp"
#include "gpubench/platform.hpp"

namespace gpubench::doctor {

// The last case comes several times in a row, to warm the card through.
std::vector<Case> card_probes(const Platform& platform, const DeviceInfo& device);
std::vector<Case> host_probes();
// Throws BadInput if it is not a folder.
std::vector<Case> disk_probes(const std::string& folder);

}  // namespace gpubench::doctor
