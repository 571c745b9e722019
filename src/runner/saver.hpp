// Keeps the result file on disk current while a run adds to it.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>

#include "results/result_file.hpp"

namespace gpubench {

class ResultSaver {
 public:
  explicit ResultSaver(std::filesystem::path path) : path_(std::move(path)) {}

  // Saves new results, unless saving would then have taken over 5% of the time so far. A failure only warns, since the
  // disk may have room again by the end.
  void update(const ResultFile& file);
  // False if it cannot, with the cause in the log. A run that measured nothing keeps an earlier file, and warns.
  bool finish(const ResultFile& file);

 private:
  using Clock = std::chrono::steady_clock;
  bool may_replace(const ResultFile& file);

  std::filesystem::path path_;
  std::optional<bool> worth_keeping_;  // What the path held before this run.
  Clock::time_point started_ = Clock::now();
  Clock::duration spent_{}, last_cost_{};
  std::size_t saved_results_ = 0;
  bool warned_ = false;
};

}  // namespace gpubench
