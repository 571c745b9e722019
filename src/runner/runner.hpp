// What takes a run's tasks to its devices.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/device.hpp"
#include "gpubench/result.hpp"
#include "runner/tasks.hpp"

namespace gpubench::runner {

inline constexpr double kOpenTimeoutS = 120;

struct RunOptions {
  std::optional<double> max_temperature_c;  // If absent, each card's slowdown point.
  bool profile = false;
  bool allow_external = false;
  bool retry = true;        // Run a case once more without a plan that faulted or hung the device.
  std::string llama_bench;  // For engine=llama.cpp. If empty, the one on the PATH.
};

// Called as a case starts, and then up to 20 times a second for each of its devices.
using Progress = std::function<void(const Case&, const DeviceInfo&, std::string_view stage)>;

class Runner {
 public:
  virtual ~Runner() = default;

  // One result for a team, and else one for each of the task's devices. Throws UnusableDevice if no device of the run
  // can be opened, and after catch_interrupts(), Interrupted on Ctrl-C.
  virtual std::vector<Result> run(const Task& task, const Progress& progress) = 0;
  // Lets go of the devices, where it can, so that the next task starts afresh.
  virtual void rest() = 0;
  // After a fault from which it cannot recover, no more may be run.
  virtual bool broken() const = 0;
};

}  // namespace gpubench::runner
