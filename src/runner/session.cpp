#include "runner/session.hpp"

#include <fmt/format.h>

#include <system_error>

#include "io/log.hpp"
#include "io/text.hpp"
#include "results/rates.hpp"
#include "results/wording.hpp"
#include "runner/interrupt.hpp"

namespace gpubench {
namespace {

std::string outcome_text(const Result& result) {
  if (result.status == Status::ok) return metric_text(result.headline, headline_of(result));
  return fmt::format("{}: {}", name_of(result.status), result.reason);
}

}  // namespace

Session::Session(ResultFile file, const std::filesystem::path& output, RunOptions options)
    : file_(std::move(file)), options_(std::move(options)) {
  if (!output.empty()) saver_.emplace(output);
  catch_interrupts();
}

void Session::run(const std::vector<Case>& cases, const std::vector<DeviceInfo>& devices) {
  const std::size_t total = file_.results.size() + cases.size() * devices.size();
  RunOptions options = options_;
  options.on_progress = [&](const Case& benchmark, const DeviceInfo& device, std::string_view stage) {
    show_status(
        fmt::format("[{}/{}] {} {}: {}", file_.results.size() + 1, total, device.id, stage, case_title(benchmark.id)));
    if (saver_) saver_->update(file_);
  };
  try {
    run_cases(cases, devices, options, [&](Result finished) {
      const Result& result = file_.results.emplace_back(std::move(finished));
      if (saver_) saver_->update(file_);
      log_info(fmt::format("[{}/{}] {} {}: {}", file_.results.size(), total, result.device, result.id,
                           outcome_text(result)));
    });
  } catch (const Interrupted&) {
    cut_short_ = true;
  }
  show_status("");
}

bool Session::finish() {
  file_.complete = !cut_short_;
  if (cut_short_) log_warning(fmt::format("interrupted after {}", counted(file_.results.size(), "case")));
  try {
    if (saver_ && !saver_->finish(file_)) log_warning("nothing was measured, so the output file was left as it was");
    return true;
  } catch (const std::system_error& error) {
    log_error(error.what());
    return false;
  }
}

}  // namespace gpubench
