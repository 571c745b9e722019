#include "measure/verifier.hpp"

#include <fmt/format.h>

#include <map>

#include "graph/describe.hpp"

namespace gpubench {

void Verifier::verify(const Sequence& sequence) {
  trial_->program().set_launch_blocking(true);
  bool passed = false;
  while (!passed) passed = step_through(sequence);
  trial_->program().set_launch_blocking(false);
}

// A routine that repeats is checked on its first and last run: the last token has the longest context.
bool Verifier::step_through(const Sequence& sequence) {
  std::map<RoutineId, std::size_t> first;
  std::map<RoutineId, std::size_t> last;
  for (std::size_t place = 0; place < sequence.size(); ++place) {
    first.try_emplace(sequence[place], place);
    last[sequence[place]] = place;
  }
  for (std::size_t place = 0; place < sequence.size(); ++place) {
    const RoutineId routine = sequence[place];
    if (place == first[routine] || place == last[routine]) {
      if (!check(routine, place == first[routine] ? "first" : "last")) return false;
      continue;
    }
    for (std::size_t index = 0; index < trial_->graph().routines[routine].ops.size(); ++index) {
      trial_->program().run(OpRef{routine, index});
      trial_->report_progress();
    }
    trial_->program().finish();
  }
  return true;
}

// A member that has to start again says so where the others next wait: before a collective, or at the routine's end.
bool Verifier::check(RoutineId routine, const std::string& occasion) {
  Consensus& consensus = trial_->consensus();
  const std::vector<Op>& ops = trial_->graph().routines[routine].ops;
  bool passed = true;
  for (std::size_t index = 0; passed && index < ops.size(); ++index) {
    if (is_collective(ops[index]) && consensus.any(false)) return false;
    passed = check({routine, index}, occasion);
    trial_->report_progress();
  }
  trial_->program().finish();
  return !consensus.any(!passed);
}

bool Verifier::check(OpRef op, const std::string& occasion) {
  const Graph& graph = trial_->graph();
  Program& program = trial_->program();
  const std::string subject = occasion + signature(graph, graph[op]);
  // Members cannot tell which collectives the others have seen before, so they check them all.
  if (!is_collective(graph[op]) && verified_.contains(subject + program.plan(op))) {
    program.run(op);
    return true;
  }

  const reference::Verdict verdict = reference::run_and_check(graph, program, op, {}, trial_->consensus().team());
  const std::string plan = program.plan(op);
  if (verdict.passed()) {
    worst_.keep_worse(verdict);
    verified_.insert(subject + plan);
    return true;
  }
  if (const std::optional<PlanId> wrong = program.droppable_plan(op); wrong && program.reject_plan(op)) {
    wrong_plans_.push_back({*wrong, DroppedPlan::Cause::wrong_answer, verdict.mismatch});
    return false;
  }
  worst_ = verdict;
  throw CaseFailed(fmt::format("wrong answer from {} ({}): {}", describe(graph, graph[op]), plan, verdict.mismatch));
}

}  // namespace gpubench
