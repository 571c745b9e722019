// Which device each MPI rank takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpubench/device.hpp"

namespace gpubench::runner {

// What one rank has found, and tells all the others.
struct RankView {
  int first_on_host = 0;  // The lowest rank of its host.
  std::string build;
  std::vector<DeviceInfo> devices;  // Those that it may use.
  std::string problem;              // Why there are none.
  std::string visible_cards;        // devices::visible_devices(), which alone tells the slices of one card apart.
  std::string processors;           // The list of those that it may run on.
  std::optional<double> cpu_quota;  // In processors' worth of time.
  bool threads_given = false;       // By the user, and so not to be shared out.
};

// A device for each rank, with `rank` and `host`. Ranks of a host that see the same cards take them in order, and those
// that may run on the same processors divide them. Throws UnusableDevice.
std::vector<DeviceInfo> place_ranks(const std::vector<RankView>& views);

}  // namespace gpubench::runner
