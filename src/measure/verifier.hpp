// Steps through a job op by op, checking each distinct op, shape and plan against the fp64 reference.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "measure/trial.hpp"
#include "reference/reference.hpp"

namespace gpubench::measure {

class Verifier {
 public:
  explicit Verifier(const Trial& trial) : trial_(&trial) {}

  // Runs the sequence. A plan that gives a wrong answer is replaced by the next, and the sequence starts again, so
  // it must not depend on what it left behind. Throws CaseFailed, naming the op, when no plan is left.
  void verify(const Sequence& sequence);

  const reference::Verdict& worst() const { return worst_; }
  const std::vector<DroppedPlan>& wrong_plans() const { return wrong_plans_; }

 private:
  bool step_through(const Sequence& sequence);
  bool check(RoutineId routine, const std::string& occasion);
  bool check(OpRef op, const std::string& occasion);
  std::optional<TensorId> non_finite_input(OpRef op) const;
  bool drop_fp16_sums(OpRef end, const std::string& finding);
  bool drop_plan(OpRef op, const std::string& finding);

  const Trial* trial_;
  std::set<std::string> verified_;
  reference::Verdict worst_;
  std::vector<DroppedPlan> wrong_plans_;
};

}  // namespace gpubench::measure
