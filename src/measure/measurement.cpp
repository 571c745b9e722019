#include "measure/measurement.hpp"

#include <cmath>
#include <utility>

#include "measure/audit.hpp"
#include "results/wording.hpp"

namespace gpubench::measure {
namespace {

constexpr double kGpuWarmUpS = 0.5;
constexpr double kCpuWarmUpS = 0.05;
constexpr int kLossesRecorded = 3;

// Stops the recording however sampling ends.
class TelemetryRecording {
 public:
  TelemetryRecording(const MeasureHooks& hooks, std::optional<Telemetry>& into) : hooks_(&hooks), into_(&into) {
    if (hooks.start_telemetry) hooks.start_telemetry();
  }
  TelemetryRecording(const TelemetryRecording&) = delete;
  TelemetryRecording& operator=(const TelemetryRecording&) = delete;
  ~TelemetryRecording() {
    if (hooks_->stop_telemetry) *into_ = hooks_->stop_telemetry();
  }

 private:
  const MeasureHooks* hooks_;
  std::optional<Telemetry>* into_;
};

}  // namespace

Measurement::Measurement(const Job& job, Backend& backend, const MeasureHooks& hooks, Consensus& consensus)
    : job_(job),
      hooks_(hooks),
      warm_up_s_(backend.device().is_gpu() ? kGpuWarmUpS : kCpuWarmUpS),
      program_(backend.compile(job.graph, hooks.compile_options(consensus.team()))),
      trial_(job, *program_, hooks, consensus),
      warnings_(job.notes) {
  if (const auto& peer = job.graph.peer)
    trial_.set_subject(" the link between " + backend.device().id + " and " +
                       DeviceId{backend.device().scheme(), peer->index}.text());
}

Sampled Measurement::run(double max_time_s) {
  trial_.consensus().barrier();  // No rank loads a model that another cannot hold.
  trial_.enter_stage("loading");
  if (job_.load) job_.load(*program_, [&] { trial_.report_progress(); });
  trial_.enter_stage("verifying");
  verifier_.verify(job_.setup);
  float loss_scale = job_.training ? job_.training->first_loss_scale : 1;
  while (true) {
    try {
      try_loss_scale(loss_scale);
      if (auto sampled = verify_sample_and_audit(max_time_s)) return *sampled;
    } catch (const GradientOverflow&) {
      if (loss_scale <= 1) throw;
      loss_scale /= 2;
    }
  }
}

Timing Measurement::sample_alone(double max_time_s) {
  Consensus nobody;
  Trial trial(job_, *program_, hooks_, nobody);
  trial.enter_stage("sampling alone");
  return sample(trial, warm_up(trial, warm_up_s_), max_time_s).own;
}

void Measurement::report(Result& result, bool passed) const {
  Verification& verification = result.verification.emplace(verification_);
  verification.passed = passed;
  if (std::isfinite(verifier_.worst().error)) verification.error = verifier_.worst().error;
  if (std::isfinite(verifier_.worst().tolerance)) verification.tolerance = verifier_.worst().tolerance;
  result.telemetry = telemetry_;
  result.warnings.insert(result.warnings.end(), warnings_.begin(), warnings_.end());
  for (std::string& warning : program_->warnings()) result.warnings.emplace_back(std::move(warning));
  for (const auto& list : {program_->refused_plans(), verifier_.wrong_plans()}) {
    for (const DroppedPlan& dropped : list) results::add_dropped_plan(result, dropped);
  }
  if (const std::optional<OpRef> op = only_op()) result.plan = program_->plan(*op);
}

std::optional<OpRef> Measurement::only_op() const {
  const Sequence& step = job_.steps.front();
  if (step.size() != 1 || job_.graph.routines[step[0]].ops.size() != 1) return std::nullopt;
  return OpRef{step[0], 0};
}

// Timed ops are not waited for one by one, so among several there is no telling which faulted.
void Measurement::report_timed_plan(bool running) const {
  const std::optional<OpRef> op = only_op();
  if (op && hooks_.plan_observer) hooks_.plan_observer(running ? program_->droppable_plan(*op) : std::nullopt);
}

// At a scale of 1 there is nothing left to try, and verification can name the op that is to blame.
void Measurement::try_loss_scale(float scale) {
  if (!job_.training) return;
  program_->write(job_.training->loss_scale, 0, std::as_bytes(std::span(&scale, 1)));
  if (job_.training->first_loss_scale > 1) verification_.loss_scale = scale;
  if (scale > 1) trial_.time_batch(1);
}

// Nothing if it all has to be done again with plain launches.
std::optional<Sampled> Measurement::verify_sample_and_audit(double max_time_s) {
  trial_.enter_stage("verifying");
  Sequence iteration = job_.reset;
  iteration.insert(iteration.end(), job_.steps.front().begin(), job_.steps.front().end());
  verifier_.verify(iteration);
  trial_.require_finite_gradients();
  const std::vector<reference::Expected> answers = record_answers(trial_);
  record_outputs();

  report_timed_plan(true);
  trial_.enter_stage("warming up");
  const double iteration_s = warm_up(trial_, warm_up_s_);
  if (!std::exchange(started_, true) && hooks_.await_start) hooks_.await_start();
  trial_.enter_stage("sampling");
  Sampled sampled;
  {
    const TelemetryRecording recording(hooks_, telemetry_);
    sampled = sample(trial_, iteration_s, max_time_s);
  }
  report_timed_plan(false);

  trial_.enter_stage("auditing");
  require_equal_replicas(trial_);
  if (!audit(answers)) return std::nullopt;
  if (hooks_.others_sampling) keep_busy(trial_, iteration_s, hooks_.others_sampling);
  return sampled;
}

bool Measurement::audit(const std::vector<reference::Expected>& answers) {
  Consensus& consensus = trial_.consensus();
  const std::string mismatch = repeat_answers(trial_, answers);
  if (!consensus.any(!mismatch.empty())) return true;
  const bool can_retry = consensus.any(program_->stop_replaying());
  if (!can_retry && !mismatch.empty()) {
    throw CaseFailed("the timed run did not give the verified answer again: " + mismatch, Cause::wrong_answer);
  }
  consensus.barrier();
  warnings_.emplace_back("the captured graph gave a wrong answer, so plain launches were timed");
  return false;
}

// After the verified iteration: what anyone can reproduce from the seed.
void Measurement::record_outputs() {
  verification_.losses.clear();
  verification_.tokens.clear();
  for (int step = 0; job_.training && step < kLossesRecorded; ++step) {
    if (step > 0) trial_.run(job_.steps.front());
    verification_.losses.push_back(read(job_.training->loss)[0]);
    trial_.require_finite_gradients();
    trial_.report_progress();
  }
  if (!job_.generation) return;
  reference::DeviceTensor tokens = read(job_.generation->tokens);
  for (std::int64_t i = 0; i < job_.generation->count; ++i) {
    verification_.tokens.push_back(tokens.integer(job_.generation->first + i));
  }
}

}  // namespace gpubench::measure
