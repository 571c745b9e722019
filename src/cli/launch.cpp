#include "cli/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "cli/cli.hpp"
#include "cli/command.hpp"
#include "devices/registry.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "process/mpi_transport.hpp"
#include "process/placement.hpp"
#include "runner/machine.hpp"
#include "system/host.hpp"
#include "system/system_files.hpp"

namespace gpubench::cli {
namespace {

process::RankView rank_view(const Platform& platform, const devices::Machine& machine, const Launch& how) {
  process::RankView view{.visible_cards = devices::visible_devices(),
                         .processors = system::field_of(
                             system::file_text(system::system_path(platform, "proc/self/status")), "Cpus_allowed_list"),
                         .cpu_quota = system::cgroup_cpu_limit(platform),
                         .threads_given = std::getenv("OMP_NUM_THREADS") != nullptr};
  try {
    if (how.with_unusable) {
      for (const Survey::Device& gpu : devices::chosen_gpus(machine, how.choice)) view.devices.push_back(gpu.info);
    }
    if (view.devices.empty()) view.devices = devices::select_devices(machine, how.choice);
  } catch (const UnusableDevice& error) {
    view.problem = error.what();
  }
  return view;
}

}  // namespace

int mpi_rank() { return system::find_launcher().value_or(system::Launcher{}).rank; }

int mpi_ranks() { return system::find_launcher().value_or(system::Launcher{.ranks = 0}).ranks; }

int launch(const Platform& platform, const Launch& how,
           const std::function<int(results::ResultFile, process::Transport&)>& lead) {
  if (mpi_rank() != 0) io::set_verbosity(io::Verbosity::quiet);
  const devices::Machine machine = runner::inspect_machine(platform, how.choice.look(), how.choice);
  if (mpi_ranks() < (how.collectives ? 1 : 2)) {
    process::LocalTransport workers;
    return lead(devices::new_result_file(machine, devices::select_devices(machine, how.choice)), workers);
  }
  const process::RankView view = rank_view(platform, machine, how);
  std::function<void(process::Parent&)> serve;
  if (how.collectives) serve = [&](process::Parent& parent) { serve_requests(parent, platform); };
  process::MpiRank self(platform, system::find_launcher().value(), view, serve);
  if (mpi_rank() != 0) {
    return exit_status_of([&] {
      self.follow();
      return kExitSuccess;
    });
  }
  const auto on_host = static_cast<std::size_t>(std::ranges::count(self.devices(), 0, &DeviceInfo::host));
  if (!how.collectives && on_host < view.devices.size()) {
    io::log_warning(fmt::format("host 0 has {} and {}, so some are not tested; start one rank for each card",
                                io::counted(view.devices.size(), "card"), io::counted(on_host, "rank")));
  }
  process::MpiTransport ranks(self);
  results::ResultFile file = devices::new_result_file(machine, self.devices());
  file.build.libraries["openmpi"] = self.mpi().version();
  return ranks.end_job(exit_status_of([&] {
    const int status = lead(std::move(file), ranks);
    // As many ranks as names have found as many cards, whatever each rank calls its own.
    if (!how.with_unusable && !io::interrupted() && self.devices().size() < how.choice.ids.size())
      devices::require_named(how.choice, view.devices);
    return status;
  }));
}

Fleet presumed_fleet(const Platform& platform, const devices::DeviceChoice& choice) {
  const devices::Machine machine = runner::inspect_machine(platform, choice.look(), choice);
  const std::optional<system::Launcher> launcher = system::find_launcher();
  if (!launcher) return {devices::select_devices(machine, choice)};
  return {process::presumed_devices(*launcher, rank_view(platform, machine, {choice})), true};
}

}  // namespace gpubench::cli
