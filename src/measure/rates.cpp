#include "measure/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <utility>

#include "graph/cost.hpp"
#include "measure/audit.hpp"
#include "results/wording.hpp"

namespace gpubench::measure {
namespace {

struct Rate {
  const Metric *metric, *energy;
  std::optional<double> Work::*work;
  double unit;
};
// Energy is given per unit of the first of these that a job has.
constexpr std::array kRates = {Rate{&metric::tokens_per_s, &metric::joules_per_token, &Work::tokens, 1},
                               Rate{&metric::examples_per_s, &metric::joules_per_example, &Work::examples, 1},
                               Rate{&metric::tflops, &metric::joules_per_tflop, &Work::flops, 1e12},
                               Rate{&metric::gbps, &metric::joules_per_gb, &Work::bytes, 1e9}};

void add_plain_rates(Result& result, const Work& done, double seconds) {
  bool wants_energy = result.telemetry && result.telemetry->power_w;
  for (const Rate& rate : kRates) {
    const std::optional<double> work = done.*rate.work;
    if (!work) continue;
    result.metrics.emplace(rate.metric->key, *work / rate.unit / seconds);
    if (!std::exchange(wants_energy, false)) continue;
    result.metrics.emplace(rate.energy->key, *result.telemetry->power_w * seconds / (*work / rate.unit));
  }
}

void compare_with_peaks(Result& result, const Job& job, double seconds, const Limits& limits) {
  const auto compare = [&](const Peak& peak, double rate, double audited_rate, bool may_exceed) {
    if (auto warning = audit_rate(audited_rate, peak, may_exceed)) result.warnings.emplace_back(std::move(*warning));
    result.peak = peak.unit;
    result.metrics[metric::percent_of_peak] = 100 * rate / peak.rated;
  };
  if (limits.compute && job.work.flops) {
    const double tflops = result.metrics.at(metric::tflops);
    compare(*limits.compute, tflops, tflops, limits.may_exceed_compute);
  }
  if (limits.memory && job.work.bytes) {
    const double past_cache = std::max(*job.work.bytes - limits.cache_bytes, 0.0);
    compare(*limits.memory, result.metrics.at(metric::gbps), past_cache / 1e9 / seconds, false);
  }
}

double sum_over(Consensus& consensus, double mine) {
  const std::vector<double> all = consensus.gather(mine);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

std::optional<Peak> pooled(const std::optional<Peak>& own, Consensus& consensus) {
  if (consensus.any(!own) || !own) return std::nullopt;
  return Peak{own->unit, sum_over(consensus, own->rated), sum_over(consensus, own->ceiling),
              !consensus.any(!own->certain)};
}

}  // namespace

void warn_of_spread(Result& result, const Timing& time) {
  constexpr double kNoisy = 0.05;
  if (const auto& interval = time.ci95_s; interval && (*interval)[1] - (*interval)[0] > 2 * kNoisy * time.median_s) {
    result.warnings.emplace_back("the samples vary widely; something else may be using the machine",
                                 Warning::Kind::noisy);
  }
}

void warn_of_telemetry(Result& result) {
  if (!result.telemetry) return;
  const auto warn = [&](const char* text) { result.warnings.emplace_back(text, Warning::Kind::throttled); };
  for (const Throttle cause : result.telemetry->throttling) {
    // Reaching the power limit is what a healthy card does under load, so only `telemetry` records it.
    if (cause == Throttle::thermal) warn("the card throttled because it was too hot");
    if (cause == Throttle::power_brake) warn("the power supply made the card throttle");
    if (cause == Throttle::hardware_slowdown) warn("the card throttled: check cooling and power");
  }
  if (const int others = result.telemetry->other_processes.value_or(0); others > 0) {
    result.warnings.emplace_back(
        fmt::format("{} other process{} using the card", others, others == 1 ? " was" : "es were"),
        Warning::Kind::shared_device);
  }
}

Arithmetic arithmetic_of(const Job& job, Program& program) {
  std::map<RoutineId, double> runs;
  for (const RoutineId routine : job.steps.front()) ++runs[routine];
  Arithmetic arithmetic;
  for (const auto& [routine, count] : runs) {
    for (OpRef op{routine, 0}; op.index < job.graph.routines[routine].ops.size(); ++op.index) {
      const Numerics numerics = program.numerics(op);
      const std::string unit = numerics.int8_block > 0 ? "int8" : numerics.fp16_sums ? "fp16_acc16" : job.compute_unit;
      arithmetic.flops_by_unit[unit] += count * graph::cost_of(job.graph, job.graph[op]).flops;
      arithmetic.fp16_sums = arithmetic.fp16_sums || numerics.fp16_sums;
      if (numerics.winograd_tile > 0 || numerics.fft) arithmetic.skips_multiplications = true;
    }
  }
  return arithmetic;
}

Limits limits_of(const Job& job, const Arithmetic& arithmetic, const DeviceInfo& device, const MeasureHooks& hooks) {
  std::string busiest = job.compute_unit;
  double most_flops = 0;
  for (const auto& [unit, flops] : arithmetic.flops_by_unit) {
    if (flops > most_flops && !job.compute_unit.empty()) std::tie(busiest, most_flops) = std::tie(unit, flops);
  }
  Limits limits{.cache_bytes = static_cast<double>(device.cache_bytes),
                .fp16_is_storage = device.capabilities.fp16_is_storage && busiest == "fp16",
                .may_exceed_compute = job.may_skip_multiplications || arithmetic.skips_multiplications};
  if (!hooks.peak) return limits;
  if (job.memory_bound) limits.memory = hooks.peak("memory");
  if (job.compute_unit.empty()) return limits;

  limits.compute = hooks.peak(busiest);
  if (!limits.compute) limits.compute = hooks.peak(job.compute_unit);  // The card emulates that unit.
  for (const auto& [unit, flops] : arithmetic.flops_by_unit) {
    const std::optional<Peak> peak = flops > 0 ? hooks.peak(unit) : std::nullopt;
    if (!limits.compute || !peak || peak->ceiling <= limits.compute->ceiling) continue;
    limits.compute->ceiling = peak->ceiling;
    limits.compute->certain = peak->certain;
  }
  return limits;
}

Limits pooled(Limits own, Consensus& consensus) {
  own.compute = pooled(own.compute, consensus);
  own.memory = pooled(own.memory, consensus);
  own.may_exceed_compute = consensus.any(own.may_exceed_compute);
  own.cache_bytes = sum_over(consensus, own.cache_bytes);
  return own;
}

void add_rates(Result& result, const Job& job, const Timing& time, const Limits& limits) {
  add_plain_rates(result, job.work, time.median_s);
  compare_with_peaks(result, job, time.median_s, limits);
  if (limits.fp16_is_storage) {
    result.warnings.emplace_back("fp16 is only a storage type here: the arithmetic is fp32");
  }
  warn_of_spread(result, time);
  warn_of_telemetry(result);
  std::int64_t on_host = 0;
  for (const Tensor& tensor : job.graph.tensors) on_host += tensor.storage == Storage::host ? tensor.bytes() : 0;
  results::warn_of_spilling(result, on_host);
}

}  // namespace gpubench::measure
