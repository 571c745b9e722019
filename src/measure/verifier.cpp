#include "measure/verifier.hpp"

#include <fmt/format.h>

#include <map>

#include "graph/describe.hpp"
#include "reference/device_tensor.hpp"

namespace gpubench::measure {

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
  for (std::size_t position = 0; position < sequence.size(); ++position) {
    first.try_emplace(sequence[position], position);
    last[sequence[position]] = position;
  }
  for (std::size_t position = 0; position < sequence.size(); ++position) {
    const RoutineId routine = sequence[position];
    if (position == first[routine] || position == last[routine]) {
      if (!check(routine, position == first[routine] ? "first" : "last")) return false;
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

// A rank that has to start again says so where the others next wait: before a collective, or at the routine's end.
bool Verifier::check(RoutineId routine, const std::string& occasion) {
  Consensus& consensus = trial_->consensus();
  const std::vector<Op>& ops = trial_->graph().routines[routine].ops;
  bool passed = true;
  for (std::size_t index = 0; passed && index < ops.size(); ++index) {
    if (graph::is_collective(ops[index]) && consensus.any(false)) return false;
    passed = check({routine, index}, occasion);
    trial_->report_progress();
  }
  trial_->program().finish();
  return !consensus.any(!passed);
}

bool Verifier::check(OpRef op, const std::string& occasion) {
  const Graph& graph = trial_->graph();
  Program& program = trial_->program();
  const std::string subject = occasion + graph::signature(graph, graph[op]);
  // Ranks cannot tell which collectives the others have seen before, so they check them all.
  if (!graph::is_collective(graph[op]) && verified_.contains(subject + program.plan(op))) {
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
  if (const std::optional<TensorId> input = non_finite_input(op)) {
    const std::string finding = graph[*input].name + " holds NaN or infinity";
    if (drop_fp16_sums(op, finding)) return false;
    throw CaseFailed(fmt::format("{}: the values overflowed {}, or an earlier op went wrong{}", finding,
                                 name_of(graph[*input].dtype),
                                 graph[*input].dtype == DType::f16 ? "; try dtype=bf16 or dtype=fp32" : ""),
                     Cause::wrong_answer);
  }
  if (drop_plan(op, verdict.mismatch)) return false;
  worst_ = verdict;
  throw CaseFailed(
      fmt::format("wrong answer from {} ({}): {}", graph::describe(graph, graph[op]), plan, verdict.mismatch),
      Cause::wrong_answer);
}

// Of the layers that share a signature only the first is checked, so an overflow in another shows further on.
std::optional<TensorId> Verifier::non_finite_input(OpRef op) const {
  const Graph& graph = trial_->graph();
  for (const TensorId input : graph::operands(graph[op]).reads) {
    if (graph[input].storage != Storage::temporary) continue;
    if (!reference::DeviceTensor(graph, trial_->program(), input).all_finite()) return input;
  }
  return std::nullopt;
}

// Of the routine's ops before this one. False if none had such a plan to drop.
bool Verifier::drop_fp16_sums(OpRef end, const std::string& finding) {
  Program& program = trial_->program();
  const std::size_t before = wrong_plans_.size();
  for (OpRef op{end.routine, 0}; op.index < end.index; ++op.index) {
    while (program.numerics(op).fp16_sums && drop_plan(op, finding)) {
    }
  }
  return wrong_plans_.size() > before;
}

bool Verifier::drop_plan(OpRef op, const std::string& finding) {
  const std::optional<PlanId> wrong = trial_->program().droppable_plan(op);
  if (!wrong || !trial_->program().reject_plan(op)) return false;
  wrong_plans_.push_back({*wrong, DroppedPlan::Cause::wrong_answer, finding});
  return true;
}

}  // namespace gpubench::measure
