// Runs cases in worker processes, one for each device in use. A crash, a hang or a device fault costs one case, and new
// workers take the rest. Where one plan is to blame, they first try that case once more without it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runner/external.hpp"
#include "runner/runner.hpp"

namespace gpubench::runner {

class LocalRunner final : public Runner {
 public:
  LocalRunner(const std::vector<DeviceInfo>& devices, RunOptions options);
  ~LocalRunner() override;

  // A device that could never be opened is logged, and gives no results of its own. Once a card has overheated or
  // cannot be opened again, its results say so and nothing runs on it.
  std::vector<Result> run(const Task& task, const Progress& progress) override;
  void rest() override;
  bool broken() const override { return false; }

 private:
  struct Post {
    DeviceInfo device;
    std::unique_ptr<Worker> worker;
    bool was_opened = false;
    std::string given_up;  // Why no more cases run.
  };
  // How a case ended on one device, or on a team.
  struct Outcome {
    Result result;
    std::optional<DroppedPlan> culprit;
  };
  using Exclusions = std::map<int, std::string>;  // By place: the plan to do without.
  class Round;

  void staff(const std::vector<int>& places);
  void await_opening(Post& post);
  Result not_run(const Task& task, int place, const std::string& reason) const;
  std::vector<Result> dispatch(const Task& task, const Progress& progress);
  Outcome run_team(const Task& task, const Exclusions& without, const Progress& progress);
  std::vector<Outcome> run_each(const Task& task, const Exclusions& without, const Progress& progress);
  std::vector<Result> run_with_retry(const Task& task, const Progress& progress);
  Result run_program(const Task& task, const Progress& progress);
  Result run_on_host(const Task& task, const Progress& progress) const;

  std::vector<Post> posts_;
  RunOptions options_;
  ExternalRunner external_;
  std::vector<int> staffed_;  // The places that the living workers were started for.
};

}  // namespace gpubench::runner
