// The way from the supervisor to the worker of each rank. A rank is one device of a job, and they count from 0.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "process/worker.hpp"

namespace gpubench::process {

struct LostRanks {
  std::vector<int> ranks;
  std::vector<std::string> names;
  Failure lost;  // `why` follows their names: "died or stopped".
};

class Transport {
 public:
  virtual ~Transport() = default;

  // Sees that the rank has a worker, which is about to get a request with that timeout.
  virtual void start(int rank, double timeout_s) = 0;
  virtual bool started(int rank) const = 0;
  virtual void send(int rank, Request request) = 0;
  // What the workers have sent, after a few hundredths of a second at most.
  virtual std::vector<std::pair<int, Reply>> poll() = 0;
  virtual void kill(int rank) = 0;
  // No request will come for a while. Workers that can be restarted exit, and so let go of their devices.
  virtual void release() = 0;

  // The rest is for MPI.
  virtual bool can_restart() const { return true; }
  virtual bool in_collective(int /*rank*/) const { return false; }
  // A rank was signalled, or has stopped answering.
  virtual bool in_trouble() { return false; }
  // Once a request has gone wrong: gives the job up, and finds the ranks whose loss caused that.
  virtual std::optional<LostRanks> find_lost_ranks() { return std::nullopt; }
  // No more may be sent.
  virtual bool broken() const { return false; }
};

// Workers that are children of this process.
class LocalTransport final : public Transport {
 public:
  void start(int rank, double timeout_s) override;
  bool started(int rank) const override { return workers_.contains(rank); }
  void send(int rank, Request request) override;
  std::vector<std::pair<int, Reply>> poll() override;
  void kill(int rank) override;
  void release() override { workers_.clear(); }

 private:
  std::map<int, std::unique_ptr<Worker>> workers_;
};

}  // namespace gpubench::process
