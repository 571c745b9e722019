#include "measure/verifier.hpp"

#include <fmt/format.h>

#include <map>

#include "graph/describe.hpp"

namespace gpubench {

void Verifier::verify(const Sequence& sequence) {
  bool passed = false;
  while (!passed) passed = step_through(sequence);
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
    for (std::size_t index = 0; index < trial_->graph().routines[routine].ops.size(); ++index) {
      if (place != first[routine] && place != last[routine]) {
        trial_->program().run(OpRef{routine, index});
      } else if (!check({routine, index}, place == first[routine] ? "first" : "last")) {
        return false;
      }
      trial_->report_progress();
    }
    trial_->program().finish();
  }
  return true;
}

bool Verifier::check(OpRef op, const std::string& occasion) {
  const Graph& graph = trial_->graph();
  Program& program = trial_->program();
  const std::string subject = occasion + signature(graph, graph[op]);
  if (verified_.contains(subject + program.plan(op))) {
    program.run(op);
    return true;
  }

  const reference::Verdict verdict = reference::run_and_check(graph, program, op, {});
  const std::string plan = program.plan(op);
  if (verdict.passed()) {
    worst_.keep_worse(verdict);
    verified_.insert(subject + plan);
    return true;
  }
  const std::string culprit = fmt::format("{} ({})", describe(graph, graph[op]), plan);
  if (program.reject_plan(op)) {
    warnings_.push_back(fmt::format("{} gave a wrong answer, so the next best plan ran", culprit));
    return false;
  }
  worst_ = verdict;
  throw CaseFailed(fmt::format("wrong answer from {}: {}", culprit, verdict.mismatch));
}

}  // namespace gpubench
