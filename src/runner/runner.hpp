// Runs tasks on a job's devices, through the supervisor. A crash, a hang or a device fault costs one case, and where
// workers can be restarted, new ones take the rest. If one plan is to blame, they first try that case without it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "process/supervisor.hpp"
#include "runner/scratch_models.hpp"
#include "runner/tasks.hpp"

namespace gpubench::runner {

struct RunOptions {
  std::optional<double> max_temperature_c;  // If absent, each card's slowdown point.
  bool profile = false;
  bool allow_external = false;
  bool retry = true;        // Run a case once more without a plan that faulted or hung the device.
  std::string llama_bench;  // For engine=llama.cpp. If empty, the one on the PATH.
};

// Both are optional, and are called up to 20 times a second.
struct Progress {
  std::function<void(const DeviceInfo&, std::string_view stage)> stage;
  std::function<void(const std::map<int, Result>&)> partial;  // Of a loop: each rank's verdict so far, also on Ctrl-C.
};

class Runner {
 public:
  // The transport must outlive it.
  Runner(process::Transport& transport, const std::vector<DeviceInfo>& devices, RunOptions options);

  // One result for a team, and else one for each of the task's ranks. A device that could never be opened is logged,
  // and has a result only in a loop. Once a card has overheated or cannot be opened again, nothing runs on it, and its
  // results say so. Throws UnusableDevice if no device can be opened, and io::Interrupted.
  std::vector<Result> run(const Task& task, const Progress& progress);
  // Lets go of the devices, where it can, so that the next task starts afresh.
  void release() { transport_.release(); }
  // After a fault from which it cannot recover, no more may be run.
  bool broken() const { return transport_.broken(); }

  const DeviceInfo& device(int rank) const { return ranks_.at(rank).device; }
  // All but those that could never be opened.
  std::vector<DeviceInfo> usable_devices() const;

 private:
  struct Rank {
    DeviceInfo device;
    bool was_opened = false;
    std::optional<process::Failure> given_up;  // Why no more cases run.
  };
  // How a case ended on one rank, or on a team.
  struct Attempt {
    int rank = 0;
    Result result;
    std::optional<DroppedPlan> culprit;
  };
  using Exclusions = std::map<int, std::string>;  // By rank: the plan to do without.

  std::optional<process::Failure> open(const Task& task);
  void note_unopened(Rank& rank, const std::string& why);
  process::Call call_for(const Task& task, const Exclusions& without, const Progress& progress);
  Attempt attempt_of(const Task& task, const process::RankState& state) const;
  std::vector<Attempt> supervise(const Task& task, const Exclusions& without, const Progress& progress);
  std::vector<Attempt> attempt(const Task& task, const Exclusions& without, const Progress& progress);
  std::vector<Attempt> attempt_with_retry(const Task& task, const Progress& progress);
  bool on_host(const Task& task) const;

  process::Transport& transport_;
  std::vector<Rank> ranks_;
  RunOptions options_;
  ScratchModels models_;
  std::vector<int> open_ranks_;  // Those that the living workers were started for.
};

// Under MPI, where ids repeat, says which rank made a result by itself.
void set_rank(Result& result, const DeviceInfo& device);

}  // namespace gpubench::runner
