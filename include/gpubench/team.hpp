// The devices that run one case together, each from a process of its own.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace gpubench {

// Collectives on the host's memory, for the CPU backend. Each call only starts the work: the buffers are in use until
// `wait` returns.
class HostLink {
 public:
  virtual ~HostLink() = default;

  virtual void start_sum(std::span<const float> x, std::span<float> out) = 0;
  virtual void start_send(std::span<const std::byte> bytes, int to) = 0;
  virtual void start_receive(std::span<std::byte> bytes, int from) = 0;
  virtual void wait() = 0;
};

// Ranks count from 0 within the team. Any call that waits may throw TeamBroken.
class Team {
 public:
  virtual ~Team() = default;

  virtual int rank() const = 0;
  // Each one's rank in the whole job. Teams of the same ranks may share a connection.
  virtual const std::vector<int>& global_ranks() const = 0;
  int size() const { return static_cast<int>(global_ranks().size()); }
  // As the user knows it: its device's id, or "rank 3 (ID on host 1)".
  virtual std::string name_of(int rank) const = 0;

  // Every rank's bytes, by rank. Returns once all have called it, and at nearly the same time on each.
  virtual std::vector<std::string> gather(const std::string& mine) = 0;

  // Null unless MPI joins the ranks.
  virtual HostLink* host_link() = 0;
};

}  // namespace gpubench
