#include "runner/session.hpp"

#include <fmt/format.h>

#include "io/interrupt.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/engines.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"
#include "runner/concurrent.hpp"

namespace gpubench::runner {
namespace {

std::string outcome_text(const Result& result) {
  if (result.status == Status::ok) return results::metric_text(result.headline, results::headline_of(result));
  return result.status == Status::failed ? "FAILED: " + result.reason : "skipped";
}

}  // namespace

Session::Session(results::ResultFile file, const std::filesystem::path& output)
    : file_(std::move(file)), saver_(output) {
  io::catch_interrupts();
}

void Session::add(Result finished, std::size_t total) {
  const Result& result = file_.results.emplace_back(std::move(finished));
  saver_.update(file_);
  io::log_info(fmt::format("[{}/{}] {} {}: {}", file_.results.size(), total, result.device, results::case_title(result),
                           outcome_text(result)));
}

void Session::run(const std::vector<Task>& tasks, Runner& runner) {
  const std::size_t total = file_.results.size() + result_count(tasks);
  try {
    for (auto task = tasks.begin(); task != tasks.end() && !cut_short_; ++task) {
      const std::string title = results::case_title(task->benchmark);
      const auto show = [&](const DeviceInfo& device, std::string_view stage) {
        io::show_status(fmt::format("[{}/{}] {} {}: {}", file_.results.size() + 1, total, device.id, stage, title));
        saver_.update(file_);
      };
      std::vector<Result> results = runner.run(*task, {show});
      if (task->is_concurrent()) compare_with_alone(results, task->alone_id, file_.results);
      for (Result& result : results) add(std::move(result), total);
      cut_short_ = broken_ = runner.broken();
    }
  } catch (const io::Interrupted&) {
    cut_short_ = true;
  }
  results::add_engine_ratios(file_.results);
  runner.release();
  io::show_status("");
}

bool Session::finish() {
  file_.complete = !cut_short_;
  if (cut_short_)
    io::log_warning(fmt::format("{} after {}", broken_ ? "the job ends" : "interrupted",
                                io::counted(file_.results.size(), "case")));
  return saver_.finish(file_);
}

}  // namespace gpubench::runner
