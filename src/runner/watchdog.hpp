// Keeps track of the devices that run a case: their stages and results, and who is to blame when it stalls.
#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "gpubench/result.hpp"
#include "io/json.hpp"

namespace gpubench::runner {

// Seconds, without the time that Ctrl-Z or a suspended machine took. Read it several times a second.
class AwakeClock {
 public:
  double now();

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
  double seconds_ = 0;
};

class Watchdog {
 public:
  struct Seat {
    std::string name;
    std::string stage = "preparing";
    double heard_s = 0;          // When it last made progress.
    bool waiting = false;        // For the others.
    std::optional<PlanId> plan;  // That is to blame if it faults or hangs now.
    std::optional<Result> result;
    bool poisoned = false, overheated = false;

    bool is_spoiled() const { return poisoned || overheated; }
  };

  Watchdog(const std::vector<std::string>& names, double timeout_s);

  Seat& operator[](std::size_t seat) { return seats_.at(seat); }
  std::size_t size() const { return seats_.size(); }
  bool all_finished() const;
  bool any_spoiled() const;

  // Any message of a worker counts as progress.
  void hear(std::size_t seat, const io::Json& message);
  // Its time starts again.
  void stop_waiting(std::size_t seat);

  // For a device that works by itself: why it is given up, or "".
  std::string silence_of(std::size_t seat);
  // For a team: why it cannot go on, or "". A member may be held up in a collective by another that still works, so
  // time is up only once none has made progress.
  std::string team_fault();
  // "ID, while sampling: " and the cause.
  std::string blame(std::size_t seat, const std::string& cause) const;

 private:
  std::string stalled_members() const;

  std::vector<Seat> seats_;
  double timeout_s_;
  AwakeClock clock_;
};

// "a", "a and b", "a, b and c", or the first few and how many more.
std::string names_text(std::vector<std::string> names);

}  // namespace gpubench::runner
