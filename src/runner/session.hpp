// One `run`: results as they come, told on standard error and saved.
#pragma once

#include <filesystem>
#include <vector>

#include "results/result_file.hpp"
#include "runner/runner.hpp"
#include "runner/saver.hpp"

namespace gpubench::runner {

class Session {
 public:
  // `output` may be empty. From here on, Ctrl-C ends the run and not the process.
  Session(results::ResultFile file, const std::filesystem::path& output);

  // Adds their results. Ctrl-C ends it early, as does a runner that breaks.
  void run(const std::vector<Task>& tasks, Runner& runner);
  // Marks the file complete unless it was cut short, and saves it. False, with the cause logged, if that failed.
  bool finish();

  const results::ResultFile& file() const { return file_; }
  bool broken() const { return broken_; }

 private:
  void add(Result finished, std::size_t total);

  results::ResultFile file_;
  ResultSaver saver_;
  bool cut_short_ = false, broken_ = false;
};

}  // namespace gpubench::runner
