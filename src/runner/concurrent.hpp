// `run --concurrent`: devices that each run a case by themselves, at the same time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "gpubench/result.hpp"

namespace gpubench::runner {

// Lets them all start to sample together, and keeps each working until the last has its samples.
class CommonStart {
 public:
  explicit CommonStart(std::size_t devices) : phases_(devices, Phase::preparing), restarted_(devices) {}

  void ready(std::size_t device);
  void sampled(std::size_t device) { phases_[device] = Phase::done; }  // Or it has skipped, failed or gone.
  // Those that may start now.
  std::vector<std::size_t> release();
  bool any_sampling() const;
  // It took its samples anew, when the others may have stopped.
  bool restarted(std::size_t device) const { return restarted_[device]; }

 private:
  enum class Phase : std::uint8_t { preparing, ready, sampling, done };
  std::vector<Phase> phases_;
  std::vector<bool> restarted_;
  bool started_ = false;
};

// Gives each result its device's figure alone, from the last of `earlier` with that id, and the total of all.
void compare_with_alone(std::vector<Result>& results, const std::string& alone_id, const std::vector<Result>& earlier);

}  // namespace gpubench::runner
