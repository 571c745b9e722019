#include "process/mpi_rank.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "process/placement.hpp"
#include "results/build_info.hpp"
#include "results/teams.hpp"

namespace gpubench::process {
namespace {

constexpr int kPingTag = 1, kPongTag = 2;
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

system::Mpi joined_mpi(const Platform& platform, const system::Launcher& launcher) {
  const Deadline deadline(kJoinTimeoutS, "started");
  return {platform, launcher};
}

std::vector<DeviceInfo> agreed_devices(const system::Mpi& mpi, int rank, RankView view) {
  const Deadline deadline(kLeaveTimeoutS, "named its devices");
  try {
    const results::BuildInfo build = results::build_info();
    require_same_build(mpi.gather(mpi.everyone(), fmt::format("{} ({})", build.version, build.commit)));
    view.first_on_host = std::stoi(mpi.gather(mpi.this_host(), std::to_string(rank)).front());
    std::vector<RankView> views;
    for (std::string& bytes : mpi.gather(mpi.everyone(), serialize(std::move(view))))
      views.push_back(deserialize<RankView>(std::move(bytes)));
    return assign_devices(views);
  } catch (const UnusableDevice&) {
    mpi.finalize();
    throw;
  }
}

}  // namespace

MpiRank::MpiRank(const Platform& platform, const system::Launcher& launcher, RankView view,
                 const std::function<void(Parent&)>& serve)
    : rank_(launcher.rank),
      mpi_(joined_mpi(platform, launcher)),
      devices_(agreed_devices(mpi_, rank_, std::move(view))),
      pings_(mpi_, kPingTag),
      pongs_(mpi_, kPongTag),
      output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)),
      worker_is_thread_(serve != nullptr) {
  if (worker_is_thread_) {
    worker_.emplace([this, serve](Channel channel) {
      Parent parent(std::move(channel), [this](TeamSpec spec) { return teams_.join(std::move(spec)); });
      serve(parent);
    });
  } else {
    worker_.emplace();
  }
  io::catch_interrupts();
}

MpiRank::~MpiRank() {
  if (worker_) mpi_.abort(EXIT_FAILURE);
}

void MpiRank::divert_output() const { dup2(STDERR_FILENO, STDOUT_FILENO); }

void MpiRank::restore_output() const {
  std::fflush(stdout);
  dup2(output_.get(), STDOUT_FILENO);
}

void MpiRank::answer(Ping message) {
  pinged_s_ = clock_.now();
  last_ping_ = std::move(message);
  if (last_ping_.exit) return;
  for (Request& request : last_ping_.requests) worker_->send(std::move(request));
  if (last_ping_.kill) worker_->kill();
  pongs_.send(0, serialize(Pong{.number = last_ping_.number,
                                .waiting = teams_.waiting(),
                                .signalled = io::interrupted(),
                                .replies = std::exchange(replies_, {})}));
}

std::vector<std::pair<int, Pong>> MpiRank::poll() {
  constexpr int kTickUs = 10'000;
  std::ranges::move(worker_->poll(kTickUs / 1e6), std::back_inserter(replies_));
  if (worker_->ended()) usleep(kTickUs);
  for (system::Mailbox::Message& ping : pings_.collect()) answer(deserialize<Ping>(std::move(ping.bytes)));
  std::vector<std::pair<int, Pong>> all;
  for (system::Mailbox::Message& pong : pongs_.collect())
    all.emplace_back(pong.rank, deserialize<Pong>(std::move(pong.bytes)));
  return all;
}

// A signal alone ends nothing here: as soon as one rank leaves, mpirun kills the rest, and rank 0 has yet to save.
void MpiRank::require_rank_0() {
  constexpr double kSignalledTimeoutS = 0.2;
  const double now = clock_.now();
  if (io::interrupted() && !signalled_s_) signalled_s_ = now;
  const bool hurried = signalled_s_ && !last_ping_.last && now - *signalled_s_ > 2 * kPingPeriodS;
  if (now - pinged_s_ <= (hurried ? kSignalledTimeoutS : last_ping_.timeout_s)) return;
  // One rank of each host tells, which is enough even if all of rank 0's host is gone.
  const auto speaker = std::ranges::find(devices_.begin() + 1, devices_.end(), devices_[rank_].host, &DeviceInfo::host);
  if (speaker->rank == rank_) {
    io::log_error(
        fmt::format("{} is dead or stopped, so the job ends; its output file holds the results that it had saved",
                    results::rank_name(devices_[0])));
    pongs_.send(0, serialize(Pong{.gave_up = true}));
  } else {
    sleep(1);
  }
  mpi_.abort(EXIT_FAILURE);
}

void MpiRank::follow() {
  divert_output();
  for (poll(); !last_ping_.exit; poll()) require_rank_0();
  leave();
}

void MpiRank::leave() {
  const Deadline deadline(kLeaveTimeoutS, "ended");
  divert_output();
  worker_.reset();
  mpi_.finalize();
}

}  // namespace gpubench::process
