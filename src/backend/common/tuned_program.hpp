// The part of a program that chooses among plans: it races them on an op's first run, falls back to the next when one
// is refused or rejected, and tells the observer which to blame for a fault. A backend adds memory, launches and marks.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/common/plan.hpp"
#include "backend/common/schedule.hpp"
#include "backend/common/tuning.hpp"
#include "gpubench/backend.hpp"
#include "gpubench/errors.hpp"

namespace gpubench::common {

template <class Plan>
class TunedProgram : public Program {
 public:
  void set_launch_blocking(bool on) override { launch_blocking_ = on && observer_; }

  std::string plan(OpRef op) const override { return schedule_[op].plans[schedule_[op].chosen()].name; }

  Numerics numerics(OpRef op) override {
    const Step<Plan>& step = schedule_[op];
    if (!step.choice->tuned) tune(op);
    return step.plans[step.chosen()].numerics;
  }

  std::optional<PlanId> droppable_plan(OpRef op) const override {
    const Step<Plan>& step = schedule_[op];
    return step.choice->ranking.size() > 1 ? std::optional(step.id_of(step.chosen())) : std::nullopt;
  }

  bool reject_plan(OpRef op) override {
    std::vector<std::size_t>& ranking = schedule_[op].choice->ranking;
    if (ranking.size() == 1) return false;
    ranking.erase(ranking.begin());
    discard_recordings();
    return true;
  }

  std::vector<DroppedPlan> refused_plans() const override { return refused_; }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all;
    for (RoutineId routine = 0; routine < graph_.routines.size(); ++routine) {
      for (OpRef op{routine, 0}; op.index < graph_.routines[routine].ops.size(); ++op.index) {
        const std::string& warning = schedule_[op].plans[schedule_[op].chosen()].warning;
        if (!warning.empty() && std::ranges::count(all, warning) == 0) all.push_back(warning);
      }
    }
    return all;
  }

 protected:
  TunedProgram(const Graph& graph, Schedule<Plan> schedule, PlanObserver observer)
      : graph_(graph), schedule_(std::move(schedule)), observer_(std::move(observer)) {}

  // Zeroes the step's state, and has the plan fill it. This and the next two may throw PlanRefused.
  virtual void prepare(const Step<Plan>& step, const Plan& plan) = 0;
  // Queues the op with its chosen plan.
  virtual void launch(OpRef op) = 0;
  // For one race: runs one of the step's plans with a cold cache, waits for it, and gives its seconds.
  virtual std::function<double(std::size_t plan)> plan_timer(const Step<Plan>& step) = 0;
  virtual void synchronize() = 0;
  // After a refusal: throws DeviceFault unless the device still works.
  virtual void check_device() = 0;
  // What was recorded for replay holds a plan that is no longer chosen.
  virtual void discard_recordings() = 0;

  void run_step(OpRef op) {
    Step<Plan>& step = schedule_[op];
    if (!step.choice->tuned) tune(op);
    while (true) {
      try {
        const auto run_plan = [&] {
          prepare_once(step, step.chosen());
          launch(op);
        };
        return launch_blocking_ && droppable_plan(op) ? run_alone(step, step.chosen(), run_plan) : run_plan();
      } catch (const PlanRefused& refusal) {
        note_refusal(step, step.chosen(), refusal);
        if (!reject_plan(op)) give_up(step, refusal);
      }
    }
  }

  // Until then it cannot be recorded: tuning, preparing and a kernel's first launch all do more than queue work.
  bool every_op_has_run(RoutineId routine) const {
    for (OpRef op{routine, 0}; op.index < graph_.routines[routine].ops.size(); ++op.index) {
      if (schedule_[op].prepared_for != schedule_[op].chosen()) return false;
    }
    return true;
  }

  const Graph& graph_;
  Schedule<Plan> schedule_;

 private:
  void prepare_once(Step<Plan>& step, std::size_t plan) {
    if (step.prepared_for == plan) return;
    prepare(step, step.plans[plan]);
    step.prepared_for = plan;
  }

  // With nothing else on the device, so that a fault or a hang meanwhile is this plan's.
  void run_alone(const Step<Plan>& step, std::size_t plan, const std::function<void()>& run_plan) {
    const auto report = [this](const std::optional<PlanId>& id) {
      if (observer_) observer_(id);
    };
    synchronize();
    report(step.id_of(plan));
    try {
      run_plan();
      synchronize();
    } catch (const DeviceFault&) {
      throw;
    } catch (...) {
      check_device();
      report(std::nullopt);
      throw;
    }
    report(std::nullopt);
  }

  void tune(OpRef op) {
    Step<Plan>& step = schedule_[op];
    std::vector<std::size_t> ranking, reserves;
    for (const std::size_t plan : step.choice->ranking)
      (step.plans[plan].last_resort ? reserves : ranking).push_back(plan);
    std::optional<PlanRefused> last_refusal;
    if (ranking.size() > 1) {
      const auto seconds_of = plan_timer(step);
      const auto time_plan = [&](std::size_t plan) {
        std::optional<double> seconds;
        try {
          run_alone(step, plan, [&] {
            prepare_once(step, plan);
            seconds = seconds_of(plan);
          });
        } catch (const PlanRefused& refusal) {
          note_refusal(step, plan, last_refusal.emplace(refusal));
        }
        return seconds;
      };
      with_typical_inputs(*this, graph_, graph_[op], [&] { ranking = rank_plans(ranking, time_plan); });
      // Or a winner that writes nothing would be verified on what another plan wrote.
      for (const TensorId output : graph::operands(graph_[op]).writes) poison(output);
    }
    ranking.insert(ranking.end(), reserves.begin(), reserves.end());
    if (ranking.empty()) give_up(step, *last_refusal);
    *step.choice = {.ranking = std::move(ranking), .tuned = true};
  }

  void note_refusal(const Step<Plan>& step, std::size_t plan, const PlanRefused& refusal) {
    check_device();
    refused_.push_back({step.id_of(plan), DroppedPlan::Cause::refused, refusal.what()});
  }

  [[noreturn]] void give_up(const Step<Plan>& step, const PlanRefused& last) {
    refused_.clear();  // No other plan ran in their place.
    const std::string reason =
        fmt::format("every plan for {} was refused, the last because {}", step.label, last.what());
    if (last.out_of_memory) throw Unsupported("out of memory: " + reason);
    throw CaseFailed(reason);
  }

  PlanObserver observer_;
  bool launch_blocking_ = false;
  std::vector<DroppedPlan> refused_;
};

}  // namespace gpubench::common
