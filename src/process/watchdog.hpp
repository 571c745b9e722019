// Deadlines, and who is to blame when work stalls.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "process/messages.hpp"

namespace gpubench::process {

// Seconds, without the time that Ctrl-Z or a suspended machine took. Read it several times a second.
class AwakeClock {
 public:
  double now();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  double seconds_ = 0;
};

// How far one rank has come with its request.
struct RankState {
  int rank = 0;
  std::string name;
  Heartbeat heartbeat;
  double heard_s = 0;    // When it last made progress.
  bool waiting = false;  // For the others.
  std::optional<PlanId> plan;
  std::optional<Result> partial;
  std::optional<Reply> reply;  // The one that ended the request.
  bool started_late = false;   // It passed the start barrier again, when the others may have stopped.

  template <class T>
  const T* ended_with() const {
    return reply ? std::get_if<T>(&*reply) : nullptr;
  }
  // "while sampling, " and the cause.
  std::string during(const std::string& cause) const { return "while " + heartbeat.stage + ", " + cause; }
  // "gpu:1, while sampling: " and the cause.
  std::string blame(const std::string& cause) const { return name + ", while " + heartbeat.stage + ": " + cause; }
};

// The ranks whose time is up. One of a team may be held up in a collective by another that still works, so there time
// is up only once none has made progress, and then for those that the others wait for, if that is known.
std::vector<RankState*> timed_out(std::vector<RankState>& ranks, bool team, double now_s, double timeout_s);
// "a and b, while verifying: no progress for 3 s (timeout)"
std::string stall_text(const std::vector<RankState*>& stalled, double timeout_s);

// "a", "a and b", "a, b and c", or the first few and how many more.
std::string names_text(std::vector<std::string> names);

}  // namespace gpubench::process
