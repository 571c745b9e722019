#include "runner/rank.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "results/build_info.hpp"
#include "results/result_json.hpp"
#include "results/teams.hpp"
#include "runner/placement.hpp"
#include "system/host.hpp"
#include "system/system_files.hpp"

namespace gpubench::runner {
namespace {

constexpr int kOrderTag = 1, kReportTag = 2;
constexpr double kJoinTimeoutS = 300;  // Another rank's cards may take minutes to wake.
constexpr double kLeaveTimeoutS = 30;

// Ends the process unless it is destroyed in time, for MPI's calls that wait for every rank.
class Deadline {
 public:
  Deadline(double seconds, std::string_view step)
      : watcher_([seconds, step, met = met_.get_future()] {
          if (met.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready) return;
          io::log_error(fmt::format("not every MPI rank {} within {:g} s", step, seconds));
          _exit(EXIT_FAILURE);
        }) {}
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline() { met_.set_value(); }

 private:
  std::promise<void> met_;
  std::jthread watcher_;
};

std::string packed(const io::Json& message) {
  std::string bytes;
  io::Json::to_msgpack(message, bytes);
  return bytes;
}

RankView look_around(const Platform& platform, const devices::Machine& machine, const devices::DeviceChoice& choice) {
  const results::BuildInfo build = results::build_info();
  RankView view{.build = fmt::format("{} ({})", build.version, build.commit),
                .visible_cards = devices::visible_devices(),
                .processors = system::field_of(system::file_text(system::system_path(platform, "proc/self/status")),
                                               "Cpus_allowed_list"),
                .cpu_quota = system::cgroup_cpu_limit(platform),
                .threads_given = std::getenv("OMP_NUM_THREADS") != nullptr};
  try {
    view.devices = devices::select_devices(machine, choice);
  } catch (const UnusableDevice& error) {
    view.problem = error.what();
  }
  return view;
}

std::string packed_view(const RankView& view) {
  io::Json devices = io::Json::array();
  for (const DeviceInfo& device : view.devices) devices.push_back(results::encode(device));
  return packed(io::Json::array({view.first_on_host, view.build, devices, view.problem, view.visible_cards,
                                 view.processors, view.cpu_quota.value_or(0), view.threads_given}));
}

RankView unpacked_view(const std::string& bytes) {
  const io::Json sent = io::Json::from_msgpack(bytes);
  RankView view{sent.at(0), sent.at(1), {}, sent.at(3), sent.at(4), sent.at(5), std::nullopt, sent.at(7)};
  for (const io::Json& device : sent.at(2)) view.devices.push_back(results::decode<DeviceInfo>(device));
  if (sent.at(6) > 0) view.cpu_quota = sent.at(6).get<double>();
  return view;
}

system::Mpi joined_mpi(const Platform& platform, const system::Launcher& launcher) {
  const Deadline deadline(kJoinTimeoutS, "started");
  return {platform, launcher};
}

std::vector<DeviceInfo> agreed_devices(const system::Mpi& mpi, int rank, RankView view) {
  const Deadline deadline(kLeaveTimeoutS, "named its devices");
  view.first_on_host = std::stoi(mpi.gather(mpi.this_host(), std::to_string(rank)).front());
  std::vector<RankView> views;
  for (const std::string& bytes : mpi.gather(mpi.everyone(), packed_view(view))) views.push_back(unpacked_view(bytes));
  try {
    return place_ranks(views);
  } catch (const UnusableDevice&) {
    mpi.finalize();
    throw;
  }
}

}  // namespace

Rank::Rank(const Platform& platform, const system::Launcher& launcher, const devices::Machine& machine,
           const devices::DeviceChoice& choice)
    : rank_(launcher.rank),
      mpi_(joined_mpi(platform, launcher)),
      devices_(agreed_devices(mpi_, rank_, look_around(platform, machine, choice))),
      orders_(mpi_, kOrderTag),
      reports_(mpi_, kReportTag),
      output_(dup(STDOUT_FILENO)) {
  auto [ours, theirs] = socket_pair();
  to_thread_ = Channel(std::move(ours));
  thread_ = std::thread([this, &platform, channel = Channel(std::move(theirs))]() mutable {
    serve_cases_in_teams(channel, platform, [this](TeamSpec team_spec) { return teams_.join(std::move(team_spec)); });
  });
  io::catch_interrupts();
}

Rank::~Rank() {
  if (thread_.joinable()) mpi_.abort(EXIT_FAILURE);
}

void Rank::divert_output() const { dup2(STDERR_FILENO, STDOUT_FILENO); }

void Rank::restore_output() const {
  std::fflush(stdout);
  dup2(output_.get(), STDOUT_FILENO);
}

void Rank::order(int rank, const io::Json& message) { orders_.send(rank, packed(message)); }

void Rank::obey(const io::Json& order) {
  called_s_ = clock_.now();
  dismissed_ = order.contains("dismissed");
  if (dismissed_) return;
  for (const io::Json& message : order["work"]) to_thread_.send(message);
  patience_s_ = order["patience"];
  last_call_ = order["last"];
  reports_.send(0, packed({{"answer", order["call"]},
                           {"waiting", teams_.waiting()},
                           {"signalled", io::interrupted()},
                           {"work", std::exchange(from_thread_, {})}}));
}

void Rank::attend() {
  for (auto message = to_thread_.receive(kTickS); message; message = to_thread_.receive(0))
    from_thread_.push_back(std::move(*message));
  for (const system::Mailbox::Message& received : orders_.collect()) obey(io::Json::from_msgpack(received.bytes));
}

std::vector<std::pair<int, io::Json>> Rank::reports() {
  attend();
  std::vector<std::pair<int, io::Json>> all;
  for (const system::Mailbox::Message& received : reports_.collect())
    all.emplace_back(received.rank, io::Json::from_msgpack(received.bytes));
  return all;
}

// A signal alone ends nothing here: as soon as one rank leaves, mpirun kills the rest, and rank 0 has yet to save.
void Rank::require_leader() {
  constexpr double kSignalledPatienceS = 0.2;
  const double now = clock_.now();
  if (io::interrupted() && !signalled_s_) signalled_s_ = now;
  const bool hurried = signalled_s_ && !last_call_ && now - *signalled_s_ > 2 * kCallPeriodS;
  if (now - called_s_ <= (hurried ? kSignalledPatienceS : patience_s_)) return;
  // One rank of each host tells, which is enough even if all of rank 0's host is gone.
  const auto speaker = std::ranges::find(devices_.begin() + 1, devices_.end(), devices_[rank_].host, &DeviceInfo::host);
  if (speaker->rank == rank_) {
    io::log_error(
        fmt::format("{} is dead or stopped, so the job ends; its output file holds the results that it had saved",
                    results::rank_name(devices_[0])));
    reports_.send(0, packed({{"gave_up", true}}));
  } else {
    sleep(1);
  }
  mpi_.abort(EXIT_FAILURE);
}

void Rank::serve() {
  divert_output();
  while (!dismissed_) {
    reports();
    require_leader();
  }
  leave();
}

void Rank::leave() {
  const Deadline deadline(kLeaveTimeoutS, "ended");
  divert_output();
  to_thread_ = Channel();
  thread_.join();
  mpi_.finalize();
}

std::vector<DeviceInfo> presumed_devices(const Platform& platform, const system::Launcher& launcher,
                                         const devices::Machine& machine, const devices::DeviceChoice& choice) {
  const RankView mine = look_around(platform, machine, choice);
  std::vector<RankView> views(static_cast<std::size_t>(launcher.ranks), mine);
  for (int rank = 0; rank < launcher.ranks; ++rank) {
    RankView& view = views[rank];
    view.first_on_host = rank - rank % std::max(launcher.ranks_on_host, 1);
    // A rank that is shown one card may well have neighbours that are shown others.
    if (view.devices.size() == 1 && !view.visible_cards.empty()) view.devices[0].pci_address = std::to_string(rank);
  }
  return place_ranks(views);
}

}  // namespace gpubench::runner
