#include "workloads/team_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "gpubench/errors.hpp"
#include "results/engines.hpp"

namespace gpubench::workloads {

void require_teamwork(const DeviceInfo& device) {
  if (!device.capabilities.works_alone) return;
  throw Unsupported(fmt::format("{} cannot work with other devices: gpubench has no collectives or peer copies for {}",
                                device.id, device.api()));
}

std::vector<Case> on_first_gpus(const Case& benchmark, const Fleet& fleet) {
  const std::int64_t available = std::ssize(fleet.devices);
  const std::int64_t wanted = benchmark.params.has(kGpus) ? benchmark.params[kGpus] : available;
  if (wanted > available) {
    const bool needs_ranks = fleet.mpi || !fleet.devices.front().is_gpu();
    throw Unsupported(needs_ranks
                          ? fmt::format("needs {0} ranks and has {1}; start it with `mpirun -n {0}`", wanted, available)
                          : fmt::format("needs {} cards and has {}", wanted, available));
  }
  const auto team = std::span(fleet.devices).first(static_cast<std::size_t>(wanted));
  // llama.cpp moves its own data, between the cards of one API.
  const bool needs_no_collectives = results::is_llama_cpp(benchmark.params) &&
                                    std::ranges::count(team, team.front().scheme(), &DeviceInfo::scheme) == wanted;
  if (wanted > 1 && !needs_no_collectives) std::ranges::for_each(team, require_teamwork);
  Case spread = benchmark;
  spread.params.set(kGpus, wanted);
  spread.ranks.resize(static_cast<std::size_t>(wanted));
  std::iota(spread.ranks.begin(), spread.ranks.end(), 0);
  return {spread};
}

Key<std::string> sharing_parameter(std::string name, std::vector<std::string> ways, const std::string& help) {
  const std::string explained = fmt::format("{}; by default none, or {} if gpus is given", help, ways.front());
  ways.insert(ways.begin(), "none");
  return choice_parameter(std::move(name), std::move(ways), explained).without_default();
}

void settle_sharing(Params& params, std::string_view name, std::string usual) {
  if (!params.has(name) && params.has(kGpus)) params.set(name, std::move(usual));
  if (!params.has(name) || params.text(name) != "none") return;
  params.erase(name);
  params.erase(kGpus);
}

decltype(Workload::spread) spread_if_set(std::string name) {
  return [name = std::move(name)](const Case& benchmark, const Fleet& fleet) {
    return benchmark.params.has(name) ? on_first_gpus(benchmark, fleet) : std::vector{benchmark};
  };
}

}  // namespace gpubench::workloads
