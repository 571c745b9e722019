// A graph's ops with their plans, and the memory that those need beyond the tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpubench/graph.hpp"
#include "gpubench/plans.hpp"
#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::common {

// What ops with one signature share.
struct Choice {
  std::vector<std::size_t> ranking;  // Into each op's plans. The first is in use.
  bool tuned = false;
  bool replayed = false;  // Some of the ops are in a routine that is recorded and replayed.
};

template <class Plan>
struct Step {
  std::vector<Plan> plans;
  std::shared_ptr<Choice> choice;
  std::int64_t state_offset = 0;
  std::int64_t state_bytes = 0;             // The most that any plan needs.
  std::optional<std::size_t> prepared_for;  // The plan that the state belongs to, and that has run.
  std::string label;                        // For profilers and messages.

  std::size_t chosen() const { return choice->ranking.front(); }
  PlanId id_of(std::size_t plan) const { return {label, plans[plan].name, plans[plan].library}; }
};

template <class Plan>
class Schedule {
 public:
  // `lower` gives at least one plan for an op of any type, or throws Unsupported.
  Schedule(const Graph& graph, const auto& lower) {
    std::map<std::string, std::shared_ptr<Choice>> choices;
    for (const Routine& routine : graph.routines) {
      routines_.emplace_back();
      for (const Op& op : routine.ops) {
        Step<Plan> step{
            .plans = std::visit(lower, op), .state_offset = state_bytes_, .label = graph::describe(graph, op)};
        std::string key = graph::signature(graph, op);
        for (const Plan& plan : step.plans) {
          key += '\n' + plan.name;
          step.state_bytes = std::max(step.state_bytes, plan.state_bytes);
        }
        state_bytes_ += graph::aligned_size(step.state_bytes);

        std::shared_ptr<Choice>& choice = choices[key];
        if (!choice) {
          choice = std::make_shared<Choice>(Choice{std::vector<std::size_t>(step.plans.size())});
          std::iota(choice->ranking.begin(), choice->ranking.end(), 0);
          distinct_.push_back({routines_.size() - 1, routines_.back().size()});
        }
        if (routine.replay) choice->replayed = true;
        step.choice = choice;
        routines_.back().push_back(std::move(step));
      }
    }
  }

  Step<Plan>& operator[](OpRef op) { return routines_.at(op.routine).at(op.index); }
  const Step<Plan>& operator[](OpRef op) const { return routines_.at(op.routine).at(op.index); }

  std::int64_t state_bytes() const { return state_bytes_; }

  // With less than this, some op has no plan.
  std::int64_t least_workspace_bytes() const {
    std::int64_t bytes = 0;
    for (const OpRef op : distinct_) {
      bytes = std::max(bytes, std::ranges::min_element((*this)[op].plans, {}, &Plan::workspace_bytes)->workspace_bytes);
    }
    return graph::aligned_size(bytes);
  }

  // Drops the plans that need more than `room`, and gives the most that one of the others needs.
  std::int64_t fit_workspace(std::int64_t room) {
    std::int64_t bytes = 0;
    for (const OpRef op : distinct_) {
      const Step<Plan>& step = (*this)[op];
      const auto need = [&](std::size_t plan) { return graph::aligned_size(step.plans[plan].workspace_bytes); };
      std::erase_if(step.choice->ranking, [&](std::size_t plan) { return need(plan) > room; });
      for (const std::size_t plan : step.choice->ranking) bytes = std::max(bytes, need(plan));
    }
    return bytes;
  }

  // From every op that has another. Its variants go too where that leaves a plan, as they would likely fault alike:
  // a name begins with the kernel or the algorithm, and gives the variant after a comma or a closing bracket.
  void drop_plan(const std::string& name) {
    const auto kernel_of = [](std::string_view plan) { return plan.substr(0, plan.find_first_of(",)")); };
    for (const OpRef op : distinct_) {
      const Step<Plan>& step = (*this)[op];
      const auto drop_unless_all = [&](const auto& unwanted) {
        if (!std::ranges::all_of(step.choice->ranking, unwanted)) std::erase_if(step.choice->ranking, unwanted);
      };
      drop_unless_all([&](std::size_t plan) { return kernel_of(step.plans[plan].name) == kernel_of(name); });
      drop_unless_all([&](std::size_t plan) { return step.plans[plan].name == name; });
    }
  }

  bool needs_tuning() const {
    return std::ranges::any_of(distinct_, [&](OpRef op) { return (*this)[op].choice->ranking.size() > 1; });
  }

 private:
  std::vector<std::vector<Step<Plan>>> routines_;
  std::vector<OpRef> distinct_;  // One op for each choice.
  std::int64_t state_bytes_ = 0;
};

}  // namespace gpubench::common
