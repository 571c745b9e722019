#include "runner/saver.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"

namespace gpubench::runner {
namespace {

constexpr int kTimePerSaving = 20;
constexpr std::chrono::seconds kCheckpointPeriod{5};

// A failure is as much a finding as a rate. Facts about the machine count for less, and skips for nothing.
int worth_of(const results::ResultFile& file) {
  if (std::ranges::count(file.results, Status::skipped, &Result::status) < std::ssize(file.results)) return 2;
  return file.diagnosis.facts.empty() ? 0 : 1;
}

int worth_of(const std::filesystem::path& path) {
  std::error_code error;
  if (io::is_stream(path) || std::filesystem::file_size(path, error) == 0 || error) return 0;
  try {
    return worth_of(results::load_result_file(path));
  } catch (const BadInput&) {
    return 2;  // Damaged or newer, it may still hold findings.
  }
}

}  // namespace

bool ResultSaver::may_replace(const results::ResultFile& file) {
  if (!old_worth_) old_worth_ = worth_of(path_);
  return worth_of(file) >= *old_worth_;
}

void ResultSaver::save_so_far(const results::ResultFile& file) {
  try {
    if (!path_.empty() && !io::is_stream(path_) && may_replace(file)) results::save_result_file(file, path_);
  } catch (const std::system_error& error) {
    if (!std::exchange(warned_, true)) io::log_warning(error.what());
  }
}

void ResultSaver::update(const results::ResultFile& file) {
  const Clock::time_point now = Clock::now();
  if (file.results.size() == saved_results_ || (spent_ + last_cost_) * kTimePerSaving > now - started_) return;
  save_so_far(file);
  saved_results_ = file.results.size();
  last_cost_ = Clock::now() - now;
  spent_ += last_cost_;
}

void ResultSaver::checkpoint(const results::ResultFile& file) {
  if (!checkpoint_due() || worth_of(file) == 0) return;
  save_so_far(file);
  checkpoint_due_ = Clock::now() + kCheckpointPeriod;
}

bool ResultSaver::finish(const results::ResultFile& file) {
  if (path_.empty()) return true;
  try {
    if (may_replace(file)) {
      results::save_result_file(file, path_);
    } else {
      io::log_warning("nothing was measured, so the output file was left as it was");
    }
    return true;
  } catch (const std::system_error& error) {
    io::log_error(error.what());
    return false;
  }
}

}  // namespace gpubench::runner
