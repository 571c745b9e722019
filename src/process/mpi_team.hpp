// Teams of MPI ranks.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "process/parent.hpp"
#include "system/mpi.hpp"

namespace gpubench::process {

// A team's calls wait without a deadline: another thread of the rank keeps the watch, and ends the process.
class MpiTeams {
 public:
  explicit MpiTeams(const system::Mpi& mpi) : mpi_(mpi) {}

  // Each rank calls this for the same teams, in the same order.
  std::unique_ptr<Team> join(TeamSpec spec);
  // Whether this rank is waiting for others. For any thread.
  bool waiting() const { return waiting_.load(std::memory_order_relaxed); }

 private:
  const system::Mpi& mpi_;
  std::map<std::vector<int>, system::mpi::Comm> communicators_;
  std::atomic<bool> waiting_ = false;
};

}  // namespace gpubench::process
