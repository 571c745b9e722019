// A graph's ops with their plans, and the memory that those need beyond the tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/cuda/lowering.hpp"
#include "gpubench/plans.hpp"

namespace gpubench::cuda {

// What ops with one signature share.
struct Choice {
  std::vector<std::size_t> ranking;  // Into each op's plans. The first is in use.
  bool tuned = false;
  bool replayed = false;  // Some of the ops run in a CUDA graph.
};

struct Step {
  Plans plans;
  std::shared_ptr<Choice> choice;
  std::int64_t state_offset = 0;
  std::int64_t state_bytes = 0;             // The most that any plan needs.
  std::optional<std::size_t> prepared_for;  // The plan that the state belongs to, and that has run.
  std::string label;                        // For profilers and messages.

  std::size_t chosen() const { return choice->ranking.front(); }
  PlanId id_of(std::size_t plan) const { return {label, plans[plan].name, plans[plan].library}; }
};

class Schedule {
 public:
  explicit Schedule(Lowering& context);  // Throws Unsupported.

  Step& operator[](OpRef op) { return routines_.at(op.routine).at(op.index); }
  const Step& operator[](OpRef op) const { return routines_.at(op.routine).at(op.index); }

  std::int64_t state_bytes() const { return state_bytes_; }
  // With less than this, some op has no plan.
  std::int64_t least_workspace_bytes() const;
  // Drops the plans that need more than `room`, and gives the most that one of the others needs.
  std::int64_t fit_workspace(std::int64_t room);
  // From every op that has another. Its variants go too where that leaves a plan, as they would likely fault alike:
  // a name begins with the kernel or the algorithm, and gives the variant after a comma or a closing bracket.
  void drop_plan(const std::string& name);
  bool needs_tuning() const;

 private:
  Step make_step(Lowering& context, const Op& op, std::map<std::string, std::shared_ptr<Choice>>& choices);

  std::vector<std::vector<Step>> routines_;
  std::vector<OpRef> distinct_;  // One op for each choice.
  std::int64_t state_bytes_ = 0;
};

}  // namespace gpubench::cuda
