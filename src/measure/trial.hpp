// A compiled job, and the few ways in which the harness runs it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "gpubench/errors.hpp"
#include "measure/consensus.hpp"
#include "measure/measure.hpp"

namespace gpubench::measure {

// A training step met a gradient that is not finite, so what was just run does not count.
struct GradientOverflow : CaseFailed {
  GradientOverflow() : CaseFailed("the gradients are not finite at any loss scale", Cause::wrong_answer) {}
};

struct BatchTime {
  double device_s = 0;  // Between two marks.
  double wall_s = 0;    // Until the whole device was idle.
};

class Trial {
 public:
  Trial(const Job& job, Program& program, const MeasureHooks& hooks, Consensus& consensus)
      : job_(&job), program_(&program), hooks_(&hooks), consensus_(&consensus) {}

  const Job& job() const { return *job_; }
  const Graph& graph() const { return job_->graph; }
  Program& program() const { return *program_; }
  Consensus& consensus() const { return *consensus_; }
  double now() const { return hooks_->now(); }

  // Words that follow each stage's name, so that the message of a hang holds them.
  void set_subject(std::string subject) { subject_ = std::move(subject); }
  void enter_stage(std::string_view stage);
  void report_progress() const;

  // Queues the routines.
  void run(const Sequence& sequence) const;
  // Resets, untimed, and then times that many iterations from a start that the team shares. Throws GradientOverflow.
  BatchTime time_batch(std::int64_t iterations);
  // Throws GradientOverflow if a step since the last reset had one, on any rank.
  void require_finite_gradients() const;

 private:
  const Job* job_;
  Program* program_;
  const MeasureHooks* hooks_;
  Consensus* consensus_;
  Stage stage_;
  std::string subject_;
  std::size_t turn_ = 0;
};

}  // namespace gpubench::measure
