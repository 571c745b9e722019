#include "measure/rates.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "measure/audit.hpp"

namespace gpubench {
namespace {

struct Rate {
  std::string_view name, energy_name;
  std::optional<double> Work::*work;
  double unit;
};
// Energy is given per unit of the first of these that a job has.
constexpr std::array kRates = {Rate{"tokens_per_s", "joules_per_token", &Work::tokens, 1},
                               Rate{"examples_per_s", "joules_per_example", &Work::examples, 1},
                               Rate{"tflops", "joules_per_tflop", &Work::flops, 1e12},
                               Rate{"gbps", "joules_per_gb", &Work::bytes, 1e9}};

void add_plain_rates(Result& result) {
  const double seconds = result.time->median_s;
  bool wants_energy = result.telemetry && result.telemetry->power_w;
  for (const Rate& rate : kRates) {
    const std::optional<double> work = result.work.*rate.work;
    if (!work) continue;
    result.metrics.emplace(rate.name, *work / rate.unit / seconds);
    if (!std::exchange(wants_energy, false)) continue;
    result.metrics.emplace(rate.energy_name, *result.telemetry->power_w * seconds / (*work / rate.unit));
  }
}

void hold_against_peaks(Result& result, const Job& job, const DeviceInfo& device, const Surroundings& surroundings) {
  const auto hold = [&](std::string_view unit, double rate, double audited_rate, bool may_exceed) {
    const std::optional<Peak> peak = surroundings.peak(unit);
    if (!peak) return;
    if (auto warning = audit_rate(audited_rate, *peak, may_exceed)) result.warnings.push_back(std::move(*warning));
    result.peak = peak->unit;
    result.metrics["percent_of_peak"] = 100 * rate / peak->rated;
  };
  if (!job.compute_unit.empty() && job.work.flops) {
    const double tflops = result.metrics.at("tflops");
    hold(job.compute_unit, tflops, tflops, job.may_skip_multiplications);
  }
  if (job.memory_bound && job.work.bytes) {
    const double past_cache = std::max(*job.work.bytes - static_cast<double>(device.cache_bytes), 0.0);
    hold("memory", result.metrics.at("gbps"), past_cache / 1e9 / result.time->median_s, false);
  }
}

void warn_of_conditions(Result& result) {
  constexpr double kNoisy = 0.05;
  if (const auto& interval = result.time->ci95_s;
      interval && (*interval)[1] - (*interval)[0] > 2 * kNoisy * result.time->median_s) {
    result.warnings.emplace_back("the samples vary widely; something else may be using the machine");
  }
  if (!result.telemetry) return;
  for (const std::string& cause : result.telemetry->throttling) {
    // Reaching the power limit is what a healthy card does under load, so only `telemetry` records it.
    if (cause == "thermal") result.warnings.emplace_back("the card throttled because it was too hot");
    if (cause == "power_brake") result.warnings.emplace_back("the power supply made the card throttle");
    if (cause == "hardware_slowdown") result.warnings.emplace_back("the card throttled: check cooling and power");
  }
  if (const int others = result.telemetry->other_processes.value_or(0); others > 0) {
    result.warnings.push_back(
        fmt::format("{} other process{} using the card", others, others == 1 ? " was" : "es were"));
  }
}

}  // namespace

void add_rates(Result& result, const Job& job, const DeviceInfo& device, const Surroundings& surroundings) {
  constexpr int kVolta = 70;
  add_plain_rates(result);
  if (surroundings.peak) hold_against_peaks(result, job, device, surroundings);
  if (device.is_gpu() && device.compute_capability < kVolta && job.compute_unit == "fp16") {
    result.warnings.emplace_back("fp16 is only a storage type on this card: the arithmetic is fp32");
  }
  warn_of_conditions(result);
}

}  // namespace gpubench
