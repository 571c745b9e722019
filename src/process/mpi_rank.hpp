// One process of an MPI job. Its worker may block or hang. The main thread never does: it carries the worker's
// messages, and answers rank 0's pings.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "process/mpi_team.hpp"
#include "process/supervisor.hpp"

namespace gpubench::process {

class MpiRank {
 public:
  static constexpr double kPingPeriodS = 0.05;

  // Joins the others. All throw UnusableDevice if any has no device of its own. With `serve`, the worker is a thread,
  // whose teams can use MPI; otherwise it is a process, whose crash costs only its own result.
  MpiRank(const Platform& platform, const system::Launcher& launcher, RankView view,
          const std::function<void(Parent&)>& serve);
  MpiRank(const MpiRank&) = delete;
  MpiRank& operator=(const MpiRank&) = delete;
  // Ends the whole job, unless `leave` was called.
  ~MpiRank();

  const std::vector<DeviceInfo>& devices() const { return devices_; }  // By rank.
  const system::Mpi& mpi() const { return mpi_; }
  bool worker_is_thread() const { return worker_is_thread_; }

  // All that a rank but 0 does. Returns once it is told to exit, and ends the job if rank 0 falls silent.
  void follow();

  // For rank 0.
  void ping(int rank, Ping message) { pings_.send(rank, serialize(std::move(message))); }
  // Waits a hundredth of a second at most, does this rank's own part, and returns what the ranks have sent.
  std::vector<std::pair<int, Pong>> poll();
  // Between these, what libraries print goes to standard error, as a worker's does.
  void divert_output() const;
  void restore_output() const;
  // Only while no request is being served, and together with all the others.
  void leave();

 private:
  void answer(Ping message);
  void require_rank_0();

  int rank_;
  system::Mpi mpi_;
  std::vector<DeviceInfo> devices_;
  system::Mailbox pings_, pongs_;
  MpiTeams teams_{mpi_};
  io::Descriptor output_;
  bool worker_is_thread_;
  std::optional<Worker> worker_;
  std::vector<Reply> replies_;  // Since the last pong.

  AwakeClock clock_;
  Ping last_ping_{.timeout_s = kOpenTimeoutS};
  double pinged_s_ = 0;
  std::optional<double> signalled_s_;
};

}  // namespace gpubench::process
