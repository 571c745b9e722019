// One process of an MPI job. A thread serves rank 0's cases as a worker would, and may block in MPI or hang. The main
// thread never does: it carries that thread's messages, and answers for the rank.
#pragma once

#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "runner/machine.hpp"
#include "runner/mpi_team.hpp"
#include "runner/watchdog.hpp"

namespace gpubench::runner {

// Rank 0 calls each rank, itself included, and `work` lists the messages for and from the thread (case_worker.hpp).
// Each side sends only once it has heard from the other, since over TCP, Open MPI aborts whoever keeps
// writing to a dead peer.
//   > {call: number, patience, last, work}    < {answer: number, waiting, signalled, work}
//   > {dismissed}                             < {gave_up}, if rank 0 falls silent
class Rank {
 public:
  static constexpr double kTickS = 0.01;
  static constexpr double kCallPeriodS = 0.05;

  // Joins the others. All throw UnusableDevice if any has no device of its own.
  Rank(const Platform& platform, const system::Launcher& launcher, const devices::Machine& machine,
       const devices::DeviceChoice& choice);
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  // Ends the whole job, unless `leave` was called.
  ~Rank();

  const std::vector<DeviceInfo>& devices() const { return devices_; }  // By rank.
  const system::Mpi& mpi() const { return mpi_; }

  // All that a rank but 0 does. Returns once it is dismissed, and ends the job if rank 0 falls silent.
  void serve();

  // For rank 0.
  void order(int rank, const io::Json& message);
  // Waits a tick at most, does this rank's own part, and returns what the ranks have sent.
  std::vector<std::pair<int, io::Json>> reports();
  // Between these, what libraries print goes to standard error, as a worker's does.
  void divert_output() const;
  void restore_output() const;
  // Only while no case runs, and together with all the others.
  void leave();

 private:
  void attend();
  void obey(const io::Json& order);
  void require_leader();

  int rank_;
  system::Mpi mpi_;
  std::vector<DeviceInfo> devices_;
  system::Mailbox orders_, reports_;
  MpiTeams teams_{mpi_};
  io::Descriptor output_;
  Channel to_thread_;
  std::vector<io::Json> from_thread_;  // Since the last answer.
  std::thread thread_;

  AwakeClock clock_;
  double called_s_ = 0;
  double patience_s_ = kOpenTimeoutS;  // With rank 0's silence.
  std::optional<double> signalled_s_;
  bool last_call_ = false, dismissed_ = false;
};

// What rank 0 takes the job's devices to be without asking MPI: each host like its own.
std::vector<DeviceInfo> presumed_devices(const Platform& platform, const system::Launcher& launcher,
                                         const devices::Machine& machine, const devices::DeviceChoice& choice);

}  // namespace gpubench::runner
