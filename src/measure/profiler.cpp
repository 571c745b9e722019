#include "measure/profiler.hpp"

#include <algorithm>
#include <map>

#include "graph/cost.hpp"
#include "graph/describe.hpp"

namespace gpubench::measure {
namespace {

std::optional<double> roofline_s(const ProfileEntry& entry, const Job& job, const MeasureHooks& hooks) {
  if (!hooks.peak) return std::nullopt;
  const std::optional<Peak> memory = hooks.peak("memory");
  if (!memory || entry.bytes == 0) return std::nullopt;
  const std::optional<Peak> compute = job.compute_unit.empty() ? std::nullopt : hooks.peak(job.compute_unit);
  return std::max(entry.bytes / (memory->rated * 1e9), compute ? entry.flops / (compute->rated * 1e12) : 0);
}

}  // namespace

std::vector<double> record_timeline(const Trial& trial) {
  Program& program = trial.program();
  const Sequence& step = trial.job().steps.front();
  trial.run(trial.job().reset);
  program.finish();
  trial.consensus().barrier();
  program.mark(0);
  for (std::size_t i = 0; i < step.size(); ++i) {
    program.run(step[i]);
    program.mark(i + 1);
    trial.report_progress();
  }
  program.finish();
  std::vector<double> ends_s;
  ends_s.reserve(step.size());
  for (std::size_t i = 0; i < step.size(); ++i) ends_s.push_back(program.seconds_between(0, i + 1));
  return ends_s;
}

std::vector<ProfileEntry> profile_ops(const Trial& trial, const MeasureHooks& hooks) {
  const Graph& graph = trial.graph();
  Program& program = trial.program();
  std::vector<ProfileEntry> entries;
  std::map<std::string, std::size_t> entry_of;

  trial.run(trial.job().reset);
  for (const RoutineId routine : trial.job().steps.front()) {
    const std::vector<Op>& ops = graph.routines[routine].ops;
    program.mark(0);
    for (std::size_t index = 0; index < ops.size(); ++index) {
      program.run(OpRef{routine, index});
      program.mark(index + 1);
    }
    for (std::size_t index = 0; index < ops.size(); ++index) {
      const Op& op = ops[index];
      const auto [found, is_new] = entry_of.try_emplace(graph::signature(graph, op), entries.size());
      if (is_new)
        entries.push_back(
            {std::string(graph::kind_of(op)), graph::describe(graph, op), program.plan({routine, index})});
      ProfileEntry& entry = entries[found->second];
      const graph::Cost cost = graph::cost_of(graph, op);
      entry.calls += 1;
      entry.seconds += program.seconds_between(index, index + 1);
      entry.flops += cost.flops;
      entry.bytes += cost.bytes;
    }
    trial.report_progress();
  }
  program.finish();
  for (ProfileEntry& entry : entries) entry.roofline_s = roofline_s(entry, trial.job(), hooks);
  return entries;
}

}  // namespace gpubench::measure
