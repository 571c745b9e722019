// Rank 0's side of an MPI job. A rank cannot be replaced, so the job ends if one dies or its worker thread is given up.
#pragma once

#include <vector>

#include "process/mpi_rank.hpp"
#include "process/transport.hpp"

namespace gpubench::process {

class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(MpiRank& self) : self_(self), peers_(self.devices().size()) {}

  void start(int rank, double timeout_s) override;
  bool started(int rank) const override { return peers_.at(rank).started; }
  void send(int rank, Request request) override;
  std::vector<std::pair<int, Reply>> poll() override;
  void kill(int rank) override;
  void release() override;

  bool can_restart() const override { return false; }
  bool in_collective(int rank) const override { return peers_.at(rank).pong.waiting; }
  bool in_trouble() override;
  std::optional<LostRanks> find_lost_ranks() override;
  bool broken() const override { return broken_; }

  // Tells the ranks to exit and returns the status, or if they cannot all be reached, aborts the job with it.
  int end_job(int status);

 private:
  struct Peer {
    bool started = false;
    double heard_s = 0;
    int pinged = 0;  // The number of its last ping.
    Ping next;
    Pong pong;  // The last.
  };

  void start_pings();
  LostRanks named(std::vector<int> ranks, Cause cause, std::string why) const;
  std::vector<int> ranks_where(const std::function<bool(const Peer&)>& holds) const;
  std::vector<int> late_ranks();
  std::vector<int> absent_ranks(double silence_s);

  MpiRank& self_;
  std::vector<Peer> peers_;
  AwakeClock clock_;
  double timeout_s_ = kOpenTimeoutS;  // For a rank's pong.
  double pinged_s_ = 0;
  int pings_ = 0;
  bool released_ = false, broken_ = false, given_up_on_ = false;
};

}  // namespace gpubench::process
