// What runs inside a worker: one device, opened and watched, and the cases that the parent sends.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "devices/registry.hpp"
#include "gpubench/backend.hpp"
#include "gpubench/platform.hpp"
#include "gpubench/team.hpp"
#include "runner/runner.hpp"
#include "runner/worker.hpp"

namespace gpubench::runner {

// Who runs a case together, and which of them this is.
struct TeamSpec {
  std::vector<int> members;
  std::vector<std::string> names;
  int rank = 0;
};

class LinedUpTeam : public Team {
 public:
  explicit LinedUpTeam(TeamSpec team_spec) : team_spec_(std::move(team_spec)) {}

  int rank() const override { return team_spec_.rank; }
  const std::vector<int>& members() const override { return team_spec_.members; }
  std::string name_of(int rank) const override { return team_spec_.names.at(static_cast<std::size_t>(rank)); }

 private:
  TeamSpec team_spec_;
};

using TeamMaker = std::function<std::unique_ptr<Team>(TeamSpec)>;

// The task "cases". Its messages, where > goes to the worker:
//   > opening_request                 < {}, {warning} or {unusable: why}
//   > case_request                    < {stage} any number of times, then {result, poisoned, overheated}
// A request with {without: a plan's name, or ""} also gets {plan: the one to blame for a fault or a hang, or null}.
// Before its result, a worker may ask these, and then waits:
//   < {gather: bytes}                 > every member's bytes
//   < {ready}                         > anything, once it may start to sample
//   < {sampled}                       > whether others are still sampling
void serve_cases(Channel& parent, const Platform& platform);
// The same for a team that has its own way to gather.
void serve_cases_in_teams(Channel& parent, const Platform& platform, const TeamMaker& make_team);

// `sharers` is how many processes share the host's memory.
io::Json opening_request(const DeviceInfo& device, const RunOptions& options, int sharers = 1);
// For the device at `place`. `names` are those of the task's devices.
io::Json case_request(const Task& task, int place, const std::vector<std::string>& names);

// For a case that gave no measurement.
Result result_without_measurement(const Case& benchmark, const DeviceInfo& device, Status status, std::string reason);

}  // namespace gpubench::runner
