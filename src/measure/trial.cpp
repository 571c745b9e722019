#include "measure/trial.hpp"

#include "reference/device_tensor.hpp"

namespace gpubench::measure {

void Trial::enter_stage(std::string_view stage) {
  stage_.text = std::string(stage) + subject_;
  report_progress();
}

void Trial::report_progress() const {
  if (hooks_->progress) hooks_->progress(stage_);
}

void Trial::run(const Sequence& sequence) const {
  for (const RoutineId routine : sequence) {
    program_->run(routine);
    if (sequence.size() > 1) report_progress();  // A lone routine may be one short launch among thousands.
  }
}

BatchTime Trial::time_batch(std::int64_t iterations) {
  run(job_->reset);
  program_->finish();
  consensus_->barrier();
  const double started = now();
  program_->mark(0);
  for (std::int64_t iteration = 0; iteration < iterations; ++iteration) run(job_->steps[turn_++ % job_->steps.size()]);
  program_->mark(1);
  program_->finish();
  const double wall_s = now() - started;
  const BatchTime time{program_->seconds_between(0, 1), wall_s};
  require_finite_gradients();
  report_progress();
  return time;
}

void Trial::require_finite_gradients() const {
  if (!job_->training) return;
  const bool overflowed = reference::DeviceTensor(graph(), *program_, job_->training->overflow)[0] != 0;
  if (consensus_->any(overflowed)) throw GradientOverflow();
}

}  // namespace gpubench::measure
