// One `run`: results as they come, told on standard error and saved.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "results/result_file.hpp"
#include "runner/runner.hpp"
#include "runner/saver.hpp"

namespace gpubench {

class Session {
 public:
  // `output` may be empty. From here on, Ctrl-C ends the run and not the process.
  Session(ResultFile file, const std::filesystem::path& output, RunOptions options);

  // Adds their results, from fresh workers. Ctrl-C ends it early.
  void run(const std::vector<Case>& cases, const std::vector<DeviceInfo>& devices);
  // Marks the file complete unless it was interrupted, and saves it. False, with the cause logged, if that failed.
  bool finish();

  const ResultFile& file() const { return file_; }

 private:
  ResultFile file_;
  std::optional<ResultSaver> saver_;
  RunOptions options_;
  bool cut_short_ = false;
};

}  // namespace gpubench
