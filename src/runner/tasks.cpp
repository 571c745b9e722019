#include "runner/tasks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "gpubench/errors.hpp"
#include "io/filter.hpp"
#include "io/text.hpp"
#include "results/engines.hpp"
#include "suite/cases.hpp"

namespace gpubench::runner {
namespace {

std::vector<int> all_ranks(const Fleet& fleet) {
  std::vector<int> ranks(fleet.devices.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

Case with(Case benchmark, std::string_view name, Value value) {
  benchmark.params.set(name, std::move(value));
  suite::renew_id(benchmark);
  return benchmark;
}

// A case without ranks is put on the first device.
Task task_of(Case benchmark, const Fleet& fleet) {
  if (benchmark.ranks.empty() && fleet.mpi) {
    benchmark = with(std::move(benchmark), "ranks", std::ssize(fleet.devices));
    benchmark.ranks = all_ranks(fleet);
  }
  std::vector<int> ranks = benchmark.ranks.empty() ? std::vector{0} : benchmark.ranks;
  return {std::move(benchmark), std::move(ranks)};
}

std::vector<Task> spread_out(const Case& benchmark, const Fleet& fleet) {
  const Workload& workload = *find_workload(benchmark.workload);
  if (!workload.spread) return {task_of(benchmark, fleet)};
  std::vector<Task> tasks;
  try {
    for (Case& spread : workload.spread(benchmark, fleet)) {
      suite::renew_id(spread);
      tasks.push_back(task_of(std::move(spread), fleet));
    }
  } catch (const Unsupported& error) {
    return {{.benchmark = benchmark, .ranks = {0}, .why_not = error.what()}};
  }
  return tasks;
}

std::vector<Task> distinct_tasks(const std::vector<Case>& cases, const Fleet& fleet) {
  std::vector<Task> tasks;
  std::set<std::string> seen;
  for (const Case& benchmark : cases) {
    for (Task& task : spread_out(benchmark, fleet)) {
      if (seen.insert(suite::fingerprint(task.benchmark)).second) tasks.push_back(std::move(task));
    }
    if (tasks.size() > suite::kMaxCases)
      throw BadInput(fmt::format("on {}, more cases than the limit of {}", io::counted(fleet.devices.size(), "device"),
                                 suite::kMaxCases));
  }
  return tasks;
}

bool runs_on_each(const Task& task) { return !task.is_team() && task.why_not.empty(); }

}  // namespace

Workload::Kind kind_of(const Case& benchmark) {
  return results::is_llama_cpp(benchmark.params) ? Workload::Kind::command : find_workload(benchmark.workload)->kind;
}

std::vector<Task> plan_tasks(const std::vector<Case>& cases, const Fleet& fleet, bool concurrent,
                             const io::IdFilter& filter) {
  const std::vector<Task> all = distinct_tasks(cases, fleet);
  std::vector<Task> tasks;
  std::vector<Task> at_once;
  for (const Task& task : all) {
    bool wanted = filter.passes(task.benchmark.id);
    const bool loads_device = !find_workload(task.benchmark.workload)->on_host;
    if (concurrent && runs_on_each(task) && loads_device && kind_of(task.benchmark) == Workload::Kind::graph) {
      Task together{with(task.benchmark, "concurrent", true), turns_of(fleet.devices).front(), task.benchmark.id};
      if (filter.passes(together.benchmark.id)) {
        at_once.push_back(std::move(together));
        wanted = true;  // It is compared with the rates alone.
      }
    }
    if (wanted) tasks.push_back(task);
  }
  if (tasks.empty()) {
    throw std::runtime_error(
        fmt::format("nothing was measured: --filter matches no id, such as {}", all.at(0).benchmark.id));
  }
  const std::size_t first_pass = tasks.size();
  for (int rank = 1; rank < std::ssize(fleet.devices); ++rank) {
    for (std::size_t i = 0; i < first_pass; ++i) {
      if (runs_on_each(tasks[i])) tasks.push_back({tasks[i].benchmark, {rank}});
    }
  }
  tasks.insert(tasks.end(), at_once.begin(), at_once.end());
  return tasks;
}

std::vector<std::vector<int>> turns_of(const std::vector<DeviceInfo>& devices) {
  std::vector<std::vector<int>> turns(1);
  for (int rank = 0; rank < std::ssize(devices); ++rank) {
    const auto is_twin = [&](const DeviceInfo& earlier) { return earlier.is_twin_of(devices[rank]); };
    const std::size_t turn = std::any_of(devices.begin(), devices.begin() + rank, is_twin) ? 1 : 0;
    if (turn == turns.size()) turns.emplace_back();
    turns[turn].push_back(rank);
  }
  return turns;
}

std::size_t result_count(const std::vector<Task>& tasks) {
  std::size_t count = 0;
  for (const Task& task : tasks) count += task.is_concurrent() ? task.ranks.size() : 1;
  return count;
}

}  // namespace gpubench::runner
