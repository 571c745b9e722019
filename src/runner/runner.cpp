#include "runner/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "io/log.hpp"
#include "io/text.hpp"
#include "results/result_json.hpp"
#include "runner/case_worker.hpp"
#include "runner/worker.hpp"

namespace gpubench {
namespace {

constexpr double kOpenTimeoutS = 120;

}  // namespace

DeviceRunner::DeviceRunner(DeviceInfo device, RunOptions options)
    : device_(std::move(device)), options_(std::move(options)) {
  start_worker();
}

DeviceRunner::~DeviceRunner() = default;

void DeviceRunner::start_worker() {
  Json request = {{"device", encode(device_)}, {"profile", options_.profile}};
  if (options_.max_temperature_c) request["max_temp"] = *options_.max_temperature_c;
  auto worker = std::make_unique<Worker>("cases");
  worker->send(request);
  try {
    const Json reply = worker->receive(kOpenTimeoutS);
    if (reply.contains("unusable")) throw UnusableDevice(reply["unusable"].get<std::string>());
  } catch (const WorkerLost& lost) {
    throw UnusableDevice(fmt::format("while opening it, {}", lost.what()));
  }
  worker_ = std::move(worker);
}

Result DeviceRunner::exchange(const Case& benchmark) {
  worker_->send({{"workload", benchmark.workload},
                 {"params", encode(benchmark.params)},
                 {"path", benchmark.path},
                 {"id", benchmark.id}});
  std::string stage = "preparing";
  try {
    while (true) {
      const Json message = worker_->receive(benchmark.params.number("timeout"));
      if (message.contains("stage")) {
        stage = message["stage"];
        if (options_.on_progress) options_.on_progress(benchmark, device_, stage);
        continue;
      }
      if (message["overheated"] == true) given_up_ = "not run, as the card had overheated (poor cooling)";
      if (message["poisoned"] == true || !given_up_.empty()) worker_.reset();
      return decode<Result>(message["result"]);
    }
  } catch (const WorkerLost& lost) {
    worker_.reset();
    return result_without_measurement(benchmark, device_, Status::failed,
                                      fmt::format("while {}, {}", stage, lost.what()));
  }
}

// The result is filed under the card, as a measurement of that card's host.
Result DeviceRunner::run_on_host(const Case& benchmark) const {
  Result result = DeviceRunner({.id = "cpu"}, options_).run(benchmark);
  result.device = device_.id;
  return result;
}

Result DeviceRunner::run(const Case& benchmark) {
  if (device_.is_gpu() && find_workload(benchmark.workload)->on_host) return run_on_host(benchmark);
  try {
    if (!worker_ && given_up_.empty()) start_worker();
  } catch (const UnusableDevice& error) {
    given_up_ = fmt::format("not run, as the device could not be opened again: {}", error.what());
  }
  Result result =
      worker_ ? exchange(benchmark) : result_without_measurement(benchmark, device_, Status::skipped, given_up_);
  result.reason = without_folders(result.reason, benchmark.path);
  for (std::string& warning : result.warnings) warning = without_folders(warning, benchmark.path);
  return result;
}

void run_cases(const std::vector<Case>& cases, const std::vector<DeviceInfo>& devices, const RunOptions& options,
               const std::function<void(Result)>& on_result) {
  std::size_t unusable = 0;
  for (const DeviceInfo& device : devices) {
    try {
      DeviceRunner runner(device, options);
      for (const Case& benchmark : cases) on_result(runner.run(benchmark));
    } catch (const UnusableDevice& error) {
      const std::string problem = fmt::format("{} ({}) cannot be used: {}", device.id, device.name, error.what());
      if (++unusable == devices.size()) throw UnusableDevice(problem);
      log_warning(problem);
    }
  }
}

std::string without_folders(std::string text, const std::string& known) {
  const std::string folder = known.substr(0, known.rfind('/') + 1);
  for (std::size_t at = 0; folder.size() > 1 && (at = text.find(folder, at)) != std::string::npos;)
    text.erase(at, folder.size());
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    if (at > 0 && std::string_view(" \n'\"(=:,").find(text[at - 1]) == std::string_view::npos) continue;
    const std::size_t last = text.rfind('/', text.find_first_of(" \n'\"):,", at));
    if (last > at) text.erase(at, last + 1 - at);
  }
  return text;
}

}  // namespace gpubench
