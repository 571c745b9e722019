#include "runner/saver.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "gpubench/errors.hpp"
#include "io/files.hpp"
#include "io/log.hpp"

namespace gpubench {
namespace {

constexpr int kTimePerSaving = 20;

bool measured_something(const ResultFile& file) {
  return std::ranges::find(file.results, Status::ok, &Result::status) != file.results.end();
}

bool is_worth_keeping(const std::filesystem::path& path) {
  std::error_code error;
  if (is_stream(path) || std::filesystem::file_size(path, error) == 0 || error) return false;
  try {
    return measured_something(load_result_file(path));
  } catch (const BadInput&) {
    return true;  // Whatever it is, it says more than a run that measured nothing.
  }
}

}  // namespace

bool ResultSaver::may_replace(const ResultFile& file) {
  if (measured_something(file)) return true;
  if (!worth_keeping_) worth_keeping_ = is_worth_keeping(path_);
  return !*worth_keeping_;
}

void ResultSaver::update(const ResultFile& file) {
  const Clock::time_point now = Clock::now();
  if (file.results.size() == saved_results_ || (spent_ + last_cost_) * kTimePerSaving > now - started_) return;
  try {
    if (!is_stream(path_) && may_replace(file)) save_result_file(file, path_);
  } catch (const std::system_error& error) {
    if (!std::exchange(warned_, true)) log_warning(error.what());
  }
  saved_results_ = file.results.size();
  last_cost_ = Clock::now() - now;
  spent_ += last_cost_;
}

bool ResultSaver::finish(const ResultFile& file) {
  try {
    if (may_replace(file)) {
      save_result_file(file, path_);
    } else {
      log_warning("nothing was measured, so the output file was left as it was");
    }
    return true;
  } catch (const std::system_error& error) {
    log_error(error.what());
    return false;
  }
}

}  // namespace gpubench
