#include "measure/audit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "graph/describe.hpp"
#include "reference/device_tensor.hpp"

namespace gpubench::measure {
namespace {

constexpr double kPeakMargin = 1.05;
constexpr std::int64_t kRealSamples = 1024;
constexpr std::int64_t kIntegerSamples = 1 << 12;

template <class Body>
void for_each_step_op(const Job& job, const Body& body) {
  std::set<RoutineId> seen;
  for (const RoutineId routine : job.steps.front()) {
    if (!seen.insert(routine).second) continue;
    for (const Op& op : job.graph.routines[routine].ops) body(graph::operands(op));
  }
}

// cuDNN may add up as many as 256 parts of a gradient in the output's type, with atomics. Each addition rounds.
bool adds_rounded_parts(const Trial& trial) {
  for (const RoutineId routine : std::set(trial.job().steps.front().begin(), trial.job().steps.front().end())) {
    for (OpRef op{routine, 0}; op.index < trial.graph().routines[routine].ops.size(); ++op.index) {
      const Conv* conv = std::get_if<Conv>(&trial.graph()[op]);
      if (conv != nullptr && conv->pass != ConvPass::forward &&
          trial.program().numerics(op).reduced_precision_reduction)
        return true;
    }
  }
  return false;
}

// Some library kernels add with atomics, in an order that changes from run to run. A backward pass hands such
// differences on through every layer.
double repeatability(const Trial& trial) {
  const Job& job = trial.job();
  double roundoff = 0;
  for_each_step_op(job, [&](const graph::Operands& used) {
    for (const TensorId id : used.writes) roundoff = std::max(roundoff, reference::unit_roundoff(job.graph[id].dtype));
  });
  const double roundings = adds_rounded_parts(trial) ? 48 : job.training ? 32 : 16;
  return std::max(roundings * roundoff, job.training ? 0x1p-6 : 0x1p-12);
}

// The answers that an iteration overwrites without looking at them first.
std::vector<TensorId> fresh_answers(const Job& job) {
  std::vector<TensorId> unseen = job.answers;
  std::vector<TensorId> fresh;
  for_each_step_op(job, [&](const graph::Operands& used) {
    for (const TensorId id : used.all()) {
      if (std::erase(unseen, id) != 0 && std::ranges::count(used.writes, id) != 0) fresh.push_back(id);
    }
  });
  return fresh;
}

std::string fingerprint(const Trial& trial, TensorId tensor) {
  constexpr std::int64_t kPieceBytes = 4 << 20;
  const std::int64_t bytes = trial.graph()[tensor].bytes();
  std::size_t hash = 0;
  std::string piece;
  for (std::int64_t offset = 0; offset < bytes; offset += kPieceBytes) {
    piece.resize(static_cast<std::size_t>(std::min(kPieceBytes, bytes - offset)));
    trial.program().read(tensor, offset, std::as_writable_bytes(std::span(piece)));
    hash = hash * kGoldenRatio + std::hash<std::string>()(piece);
    trial.report_progress();
  }
  return std::to_string(hash);
}

}  // namespace

void require_equal_replicas(const Trial& trial) {
  Consensus& consensus = trial.consensus();
  if (consensus.size() == 1) return;
  for (const TensorId tensor : trial.job().replicated) {
    const std::vector<std::string> all = consensus.gather(fingerprint(trial, tensor));
    const auto differing = std::ranges::adjacent_find(all, std::not_equal_to());
    if (differing == all.end()) continue;
    const auto rank = static_cast<int>(differing - all.begin());
    throw CaseFailed(
        fmt::format("{} and {} ended with different values of {}: a link or a card corrupts data",
                    consensus.team()->name_of(rank), consensus.team()->name_of(rank + 1), trial.graph()[tensor].name),
        Cause::bad_link);
  }
}

std::vector<reference::Expected> record_answers(const Trial& trial) {
  const double relative = repeatability(trial);
  std::vector<reference::Expected> answers;
  for (const TensorId id : trial.job().answers) {
    const Tensor& tensor = trial.graph()[id];
    reference::DeviceTensor values(trial.graph(), trial.program(), id);
    const bool exact = is_integer(tensor.dtype);
    const auto indices = reference::sample_indices(tensor.shape, exact ? kIntegerSamples : kRealSamples);
    double squares = 0;
    for (const std::int64_t i : indices) squares += values[i] * values[i];
    const double typical = std::sqrt(squares / static_cast<double>(indices.size()));
    for (const std::int64_t i : indices) {
      answers.push_back({id, i, values[i], exact ? 0 : relative * (std::abs(values[i]) + typical), typical});
    }
  }
  return answers;
}

std::string repeat_answers(const Trial& trial, const std::vector<reference::Expected>& answers) {
  const Job& job = trial.job();
  const std::vector<TensorId> fresh = fresh_answers(job);
  trial.run(job.reset);
  for (const TensorId id : fresh) trial.program().poison(id);
  trial.run(job.steps.front());
  trial.program().finish();
  return reference::compare(job.graph, trial.program(), answers, fresh).mismatch;
}

std::optional<std::string> audit_rate(double rate, const Peak& peak, bool may_exceed) {
  if (rate <= kPeakMargin * peak.ceiling) return std::nullopt;
  const std::string excess =
      fmt::format("{:.3g} times the card's {} peak at its highest clock", rate / peak.ceiling, peak.unit);
  if (may_exceed) return excess + "; Winograd and FFT convolutions skip multiplications";
  if (!peak.certain) return excess + ", but that peak is not known for certain";
  throw CaseFailed(fmt::format("impossible rate: {}, so the measurement is wrong", excess), Cause::bad_timing);
}

}  // namespace gpubench::measure
