#include "workloads/team_case.hpp"

#include <fmt/format.h>

#include <numeric>

#include "gpubench/errors.hpp"

namespace gpubench {

Parameter gpus_parameter() {
  return {.name = "gpus", .help = "Cards or MPI ranks that work together; all of them if not given", .max = 1 << 16};
}

std::vector<Case> on_first_gpus(const Case& benchmark, const Fleet& fleet) {
  const std::int64_t available = std::ssize(fleet.devices);
  const std::int64_t wanted = benchmark.params.has("gpus") ? benchmark.params.integer("gpus") : available;
  if (wanted > available) {
    const bool needs_ranks = fleet.mpi || !fleet.devices.front().is_gpu();
    throw Unsupported(needs_ranks
                          ? fmt::format("needs {0} ranks and has {1}; start it with `mpirun -n {0}`", wanted, available)
                          : fmt::format("needs {} cards and has {}", wanted, available));
  }
  Case spread = benchmark;
  spread.params.set("gpus", wanted);
  spread.members.resize(static_cast<std::size_t>(wanted));
  std::iota(spread.members.begin(), spread.members.end(), 0);
  return {spread};
}

}  // namespace gpubench
