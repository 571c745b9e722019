// From a suite's cases to what runs where, once the devices are known.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "gpubench/workload.hpp"
#include "io/filter.hpp"

namespace gpubench::runner {

// A case on one device, on a team (its case has ranks), or on several devices at once.
struct Task {
  Case benchmark;
  std::vector<int> ranks;  // Of the job.
  std::string alone_id;    // For devices that each run it by themselves, at once: the case on one of them alone.
  std::string why_not;     // If set, it is skipped.

  bool is_team() const { return !benchmark.ranks.empty(); }
  bool is_concurrent() const { return !alone_id.empty(); }
};

// Its workload's, unless another engine runs it.
Workload::Kind kind_of(const Case& benchmark);

// In the order that they run: the suite on the first device and its teams, the one-device cases on each other device,
// and with `concurrent` those on all at once. Under MPI, all ranks take a one-device case as a team.
// Throws BadInput past the limit of cases, and std::runtime_error if the filter leaves none.
std::vector<Task> plan_tasks(const std::vector<Case>& cases, const Fleet& fleet, bool concurrent,
                             const io::IdFilter& filter);

// The devices' ranks, in groups that may be loaded at once: a card that two APIs drive is once in each of two.
std::vector<std::vector<int>> turns_of(const std::vector<DeviceInfo>& devices);

std::size_t result_count(const std::vector<Task>& tasks);

}  // namespace gpubench::runner
