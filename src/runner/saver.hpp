// Keeps the result file on disk current while a run adds to it.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "results/result_file.hpp"

namespace gpubench::runner {

class ResultSaver {
 public:
  // With an empty path it saves nothing.
  explicit ResultSaver(std::filesystem::path path) : path_(std::move(path)) {}

  // Saves new results, unless saving would then have taken over 5% of the time so far. A failure only warns, since the
  // disk may have room again by the end.
  void update(const results::ResultFile& file);
  // For results that change as they run: saves every few seconds, since a weak power supply ends a burn-in by switching
  // the machine off.
  void checkpoint(const results::ResultFile& file);
  bool checkpoint_due() const { return !path_.empty() && Clock::now() >= checkpoint_due_; }
  // False if it cannot, with the cause in the log. A run that skipped everything keeps an earlier file, and warns.
  bool finish(const results::ResultFile& file);

 private:
  using Clock = std::chrono::steady_clock;
  bool may_replace(const results::ResultFile& file);
  void save_so_far(const results::ResultFile& file);

  std::filesystem::path path_;
  std::optional<int> old_worth_;  // Of what the path held before this run.
  Clock::time_point started_ = Clock::now(), checkpoint_due_;
  Clock::duration spent_{}, last_cost_{};
  std::size_t saved_results_ = 0;
  bool warned_ = false;
};

}  // namespace gpubench::runner
