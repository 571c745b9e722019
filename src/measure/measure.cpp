#include "measure/measure.hpp"

#include <fmt/format.h>

#include <cmath>

#include "graph/memory_plan.hpp"
#include "measure/audit.hpp"
#include "measure/profiler.hpp"
#include "measure/rates.hpp"
#include "measure/sampler.hpp"
#include "measure/verifier.hpp"
#include "reference/device_tensor.hpp"

namespace gpubench {
namespace {

constexpr double kGpuWarmUpS = 0.5;
constexpr double kCpuWarmUpS = 0.05;
constexpr int kLossesRecorded = 3;

// Stops the recording however sampling ends.
class TelemetryRecording {
 public:
  TelemetryRecording(const Surroundings& surroundings, std::optional<Telemetry>& into)
      : surroundings_(&surroundings), into_(&into) {
    if (surroundings.start_telemetry) surroundings.start_telemetry();
  }
  TelemetryRecording(const TelemetryRecording&) = delete;
  TelemetryRecording& operator=(const TelemetryRecording&) = delete;
  ~TelemetryRecording() {
    if (surroundings_->stop_telemetry) *into_ = surroundings_->stop_telemetry();
  }

 private:
  const Surroundings* surroundings_;
  std::optional<Telemetry>* into_;
};

void load(Trial& trial) {
  trial.enter_stage("loading");
  if (trial.job().load) trial.job().load(trial.program(), [&] { trial.report_progress(); });
}

class Measurement {
 public:
  Measurement(const Job& job, Program& program, const DeviceInfo& device, const Surroundings& surroundings,
              Result& result)
      : job_(job), device_(device), surroundings_(surroundings), result_(result), trial_(job, program, surroundings) {}

  void run(double max_time_s) {
    load(trial_);
    trial_.enter_stage("verifying");
    verifier_.verify(job_.setup);
    float loss_scale = job_.training ? job_.training->first_loss_scale : 1;
    for (bool done = false; !done;) {
      try {
        if (job_.training) try_loss_scale(loss_scale);
        done = verify_sample_and_audit(max_time_s);
      } catch (const GradientOverflow&) {
        if (loss_scale <= 1) throw;
        loss_scale /= 2;
      }
    }
    add_rates(result_, job_, device_, surroundings_);
    if (job_.extra_metrics) {
      job_.extra_metrics(result_.metrics, *result_.time,
                         job_.needs_timeline ? record_timeline(trial_) : std::vector<double>{});
    }
    if (surroundings_.profile) result_.profile = profile_ops(trial_, surroundings_);
  }

  // What is worth knowing whether or not the case passed.
  void report(bool passed) {
    verification_.passed = passed;
    if (std::isfinite(verifier_.worst().error)) verification_.error = verifier_.worst().error;
    if (std::isfinite(verifier_.worst().tolerance)) verification_.tolerance = verifier_.worst().tolerance;
    result_.verification = verification_;
    for (const auto& list : {verifier_.warnings(), trial_.program().warnings()}) {
      result_.warnings.insert(result_.warnings.end(), list.begin(), list.end());
    }
    const Sequence& step = job_.steps.front();
    if (step.size() == 1 && job_.graph.routines[step[0]].ops.size() == 1) {
      result_.plan = trial_.program().plan({step[0], 0});
    }
  }

 private:
  reference::DeviceTensor read(TensorId tensor) const { return {job_.graph, trial_.program(), tensor}; }

  // At a scale of 1 there is nothing left to try, and verification can name the op that is to blame.
  void try_loss_scale(float scale) {
    trial_.program().write(job_.training->loss_scale, 0, std::as_bytes(std::span(&scale, 1)));
    if (job_.training->first_loss_scale > 1) verification_.loss_scale = scale;
    if (scale > 1) trial_.time_batch(1);
  }

  // False if it all has to be done again with plain launches.
  bool verify_sample_and_audit(double max_time_s) {
    trial_.enter_stage("verifying");
    Sequence iteration = job_.reset;
    iteration.insert(iteration.end(), job_.steps.front().begin(), job_.steps.front().end());
    verifier_.verify(iteration);
    trial_.require_finite_gradients();
    const std::vector<reference::Expected> answers = record_answers(trial_);
    record_outputs();

    trial_.enter_stage("warming up");
    const double iteration_s = warm_up(trial_, device_.is_gpu() ? kGpuWarmUpS : kCpuWarmUpS);
    trial_.enter_stage("sampling");
    {
      const TelemetryRecording recording(surroundings_, result_.telemetry);
      result_.time = sample(trial_, iteration_s, max_time_s);
    }

    trial_.enter_stage("auditing");
    const std::string mismatch = repeat_answers(trial_, answers);
    if (mismatch.empty()) return true;
    if (!trial_.program().stop_replaying()) {
      throw CaseFailed("the timed run did not give the verified answer again: " + mismatch);
    }
    result_.warnings.emplace_back("the CUDA graph gave a wrong answer, so plain launches were timed");
    return false;
  }

  // After the verified iteration: what anyone can reproduce from the seed.
  void record_outputs() {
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

  const Job& job_;
  const DeviceInfo& device_;
  const Surroundings& surroundings_;
  Result& result_;
  Trial trial_;
  Verifier verifier_{trial_};
  Verification verification_;
};

Result result_for(const Case& benchmark, const Backend& backend) {
  return {
      .id = benchmark.id, .workload = benchmark.workload, .device = backend.device().id, .params = benchmark.params};
}

Result ended_early(Result result, Status status, const std::exception& cause) {
  result.status = status;
  result.reason = cause.what();
  result.time.reset();
  result.metrics.clear();
  result.peak.clear();
  return result;
}

std::optional<double> try_out(const Job& job, Backend& backend, const Surroundings& surroundings) {
  constexpr double kGlimpseS = 0.05;
  try {
    const std::unique_ptr<Program> program = backend.compile(job.graph, {});
    Trial trial(job, *program, surroundings);
    trial.enter_stage("searching");
    trial.run(job.setup);
    return sample(trial, warm_up(trial, kGlimpseS), kGlimpseS).median_s;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace

Result measure(const Case& benchmark, Backend& backend, const Surroundings& surroundings) {
  const Target target{.device = backend.device(),
                      .image_layout = [&](Precision precision) { return backend.image_layout(precision); },
                      .try_out = [&](const Job& job) { return try_out(job, backend, surroundings); },
                      .now = surroundings.now};
  try {
    return measure(benchmark, find_workload(benchmark.workload)->build(benchmark, target), backend, surroundings);
  } catch (const Unsupported& reason) {
    return ended_early(result_for(benchmark, backend), Status::skipped, reason);
  } catch (const CaseFailed& reason) {
    return ended_early(result_for(benchmark, backend), Status::failed, reason);
  }
}

Result measure(const Case& benchmark, const Job& job, Backend& backend, const Surroundings& surroundings) {
  Result result = result_for(benchmark, backend);
  result.work = job.work;
  result.headline = job.headline;
  result.memory_bytes = plan_memory(job.graph).device_bytes;
  try {
    const std::unique_ptr<Program> program = backend.compile(job.graph, {});
    result.warnings = job.notes;
    Measurement measurement(job, *program, backend.device(), surroundings, result);
    try {
      measurement.run(benchmark.params.number("max_time"));
    } catch (const CaseFailed& reason) {
      measurement.report(false);
      return ended_early(result, Status::failed, reason);
    }
    measurement.report(true);
    result.status = Status::ok;
    return result;
  } catch (const Unsupported& reason) {
    return ended_early(result, Status::skipped, reason);
  }
}

}  // namespace gpubench
