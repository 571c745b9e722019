#include "workloads/team_case.hpp"

#include <fmt/format.h>

#include <numeric>

#include "gpubench/errors.hpp"

namespace gpubench::workloads {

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

Parameter sharing_parameter(std::string name, std::vector<std::string> ways, const std::string& help) {
  std::string explained = fmt::format("{}; by default none, or {} if gpus is given", help, ways.front());
  ways.insert(ways.begin(), "none");
  return {.name = std::move(name),
          .kind = Parameter::Kind::choice,
          .help = std::move(explained),
          .choices = std::move(ways)};
}

void settle_sharing(Params& params, std::string_view name, std::string usual) {
  if (!params.has(name) && params.has("gpus")) params.set(name, std::move(usual));
  if (!params.has(name) || params.text(name) != "none") return;
  params.erase(name);
  params.erase("gpus");
}

decltype(Workload::spread) spread_if_set(std::string name) {
  return [name = std::move(name)](const Case& benchmark, const Fleet& fleet) {
    return benchmark.params.has(name) ? on_first_gpus(benchmark, fleet) : std::vector{benchmark};
  };
}

}  // namespace gpubench::workloads
