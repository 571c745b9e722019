// Which device each MPI rank takes. All here throws UnusableDevice.
#pragma once

#include <string>
#include <vector>

#include "process/messages.hpp"
#include "system/mpi.hpp"

namespace gpubench::process {

void require_same_build(const std::vector<std::string>& builds);

// A device for each rank, with `rank` and `host`. Ranks of a host that see the same cards take them in order, and those
// that may run on the same processors divide them.
std::vector<DeviceInfo> assign_devices(const std::vector<RankView>& views);

// What rank 0 takes the job's devices to be without asking MPI: each host like its own.
std::vector<DeviceInfo> presumed_devices(const system::Launcher& launcher, const RankView& mine);

}  // namespace gpubench::process
