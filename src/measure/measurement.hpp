// One job on one device, from compiling it to its audited time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "measure/sampler.hpp"
#include "measure/verifier.hpp"
#include "reference/device_tensor.hpp"

namespace gpubench::measure {

class Measurement {
 public:
  // Compiles the job. Everything that it is given must outlive it.
  Measurement(const Job& job, Backend& backend, const MeasureHooks& hooks, Consensus& consensus);

  // Verifies, warms up, samples and audits. Throws CaseFailed.
  Sampled run(double max_time_s);
  // After run(): samples again, with no regard to the team.
  Timing sample_alone(double max_time_s);

  // The verification, telemetry, warnings and plans, which are worth knowing whether or not the case passed.
  void report(Result& result, bool passed) const;
  const Trial& trial() const { return trial_; }

 private:
  reference::DeviceTensor read(TensorId tensor) const { return {job_.graph, *program_, tensor}; }
  std::optional<OpRef> only_op() const;
  void report_timed_plan(bool running) const;
  void try_loss_scale(float scale);
  std::optional<Sampled> verify_sample_and_audit(double max_time_s);
  bool audit(const std::vector<reference::Expected>& answers);
  void record_outputs();

  const Job& job_;
  const MeasureHooks& hooks_;
  double warm_up_s_;
  std::unique_ptr<Program> program_;
  Trial trial_;
  Verifier verifier_{trial_};
  Verification verification_;
  std::optional<Telemetry> telemetry_;
  std::vector<Warning> warnings_;
  bool started_ = false;
};

}  // namespace gpubench::measure
