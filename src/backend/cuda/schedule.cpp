#include "backend/cuda/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "graph/describe.hpp"
#include "graph/memory_plan.hpp"

namespace gpubench::cuda {

Schedule::Schedule(Lowering& context) {
  std::map<std::string, std::shared_ptr<Choice>> choices;
  for (const Routine& routine : context.graph().routines) {
    routines_.emplace_back();
    for (const Op& op : routine.ops) {
      const Step& step = routines_.back().emplace_back(make_step(context, op, choices));
      if (routine.replay) step.choice->replayed = true;
    }
  }
}

Step Schedule::make_step(Lowering& context, const Op& op, std::map<std::string, std::shared_ptr<Choice>>& choices) {
  Step step{.plans = std::visit([&](const auto& typed) { return lower(context, typed); }, op),
            .state_offset = state_bytes_,
            .label = graph::describe(context.graph(), op)};
  std::string key = graph::signature(context.graph(), op);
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
  step.choice = choice;
  return step;
}

std::int64_t Schedule::least_workspace_bytes() const {
  std::int64_t bytes = 0;
  for (const OpRef op : distinct_) {
    bytes = std::max(bytes, std::ranges::min_element((*this)[op].plans, {}, &Plan::workspace_bytes)->workspace_bytes);
  }
  return graph::aligned_size(bytes);
}

std::int64_t Schedule::fit_workspace(std::int64_t room) {
  std::int64_t bytes = 0;
  for (const OpRef op : distinct_) {
    const Step& step = (*this)[op];
    const auto need = [&](std::size_t plan) { return graph::aligned_size(step.plans[plan].workspace_bytes); };
    std::erase_if(step.choice->ranking, [&](std::size_t plan) { return need(plan) > room; });
    for (const std::size_t plan : step.choice->ranking) bytes = std::max(bytes, need(plan));
  }
  return bytes;
}

void Schedule::drop_plan(const std::string& name) {
  const auto kernel_of = [](std::string_view plan) { return plan.substr(0, plan.find_first_of(",)")); };
  for (const OpRef op : distinct_) {
    const Step& step = (*this)[op];
    const auto drop_unless_all = [&](const auto& unwanted) {
      if (!std::ranges::all_of(step.choice->ranking, unwanted)) std::erase_if(step.choice->ranking, unwanted);
    };
    drop_unless_all([&](std::size_t plan) { return kernel_of(step.plans[plan].name) == kernel_of(name); });
    drop_unless_all([&](std::size_t plan) { return step.plans[plan].name == name; });
  }
}

bool Schedule::needs_tuning() const {
  return std::ranges::any_of(distinct_, [&](OpRef op) { return (*this)[op].choice->ranking.size() > 1; });
}

}  // namespace gpubench::cuda
