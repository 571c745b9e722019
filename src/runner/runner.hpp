// Runs cases in worker processes. A crash, a hang or a device fault costs one case, and a new worker takes the rest.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"

namespace gpubench {

class Worker;

struct RunOptions {
  std::optional<double> max_temperature_c;  // If absent, just under each card's slowdown point.
  bool profile = false;
  // Optional. Called as a case starts, and then up to 20 times a second.
  std::function<void(const Case&, const DeviceInfo&, std::string_view stage)> on_progress;
};

// One device.
class DeviceRunner {
 public:
  // Starts the first worker. Throws UnusableDevice if that cannot open the device. Any call may throw Interrupted.
  DeviceRunner(DeviceInfo device, RunOptions options);
  ~DeviceRunner();

  // Once the card has overheated or cannot be opened again, the result says so and nothing runs.
  Result run(const Case& benchmark);

 private:
  void start_worker();
  Result run_on_host(const Case& benchmark) const;
  Result exchange(const Case& benchmark);

  DeviceInfo device_;
  RunOptions options_;
  std::unique_ptr<Worker> worker_;
  std::string given_up_;  // Why no more cases run.
};

// Every case on each device in turn. A device that cannot be opened is logged and left out; if none can, this throws
// UnusableDevice. After catch_interrupts(), Ctrl-C throws Interrupted.
void run_cases(const std::vector<Case>& cases, const std::vector<DeviceInfo>& devices, const RunOptions& options,
               const std::function<void(Result)>& on_result);

// Cuts each absolute path down to its last name, as results are posted. `known` is one that may hold spaces.
std::string without_folders(std::string text, const std::string& known = "");

}  // namespace gpubench
