// The one loop that waits for workers. It answers their questions, keeps the deadlines, acts on Ctrl-C, and kills a
// worker whose device has faulted or overheated.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "process/transport.hpp"
#include "process/watchdog.hpp"

namespace gpubench::process {

// Eight cards without persistence mode can take a minute to wake.
inline constexpr double kOpenTimeoutS = 120;

// One request for each of some ranks.
struct Call {
  struct Rank {
    int rank = 0;
    std::string name;
    Request request;
  };
  std::vector<Rank> ranks;
  double timeout_s = 0;   // Without progress.
  bool team = false;      // They need each other, so the first failure ends it for all.
  bool graceful = false;  // On Ctrl-C they get Stop, and a moment to reply.
  std::function<void(const std::vector<RankState>&)> progress;  // Optional. Up to 20 times a second.
};

struct Outcome {
  std::vector<RankState> ranks;    // In the order of the call. Each has a reply.
  std::optional<Failure> failure;  // What ended it for all, with the names of those to blame.
  bool interrupted = false;        // After io::catch_interrupts().
};

Outcome supervise(Transport& transport, Call call);

struct WorkerLost : std::runtime_error {
  using runtime_error::runtime_error;
};

// The reply of rank 0. Throws WorkerLost and io::Interrupted.
Reply ask(Transport& transport, Request request, double timeout_s);

}  // namespace gpubench::process
