#include "measure/measure.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "graph/describe.hpp"
#include "graph/job_memory.hpp"
#include "graph/memory_plan.hpp"
#include "measure/link_check.hpp"
#include "measure/measurement.hpp"
#include "measure/profiler.hpp"
#include "measure/rates.hpp"
#include "measure/team_result.hpp"
#include "results/result_json.hpp"

namespace gpubench::measure {
namespace {

template <class T>
std::vector<T> gather_all(Consensus& consensus, const T& mine) {
  if (consensus.size() == 1) return {mine};
  std::vector<T> all;
  for (const std::string& text : consensus.gather(io::json_line(results::encode(mine))))
    all.push_back(results::decode<T>(io::Json::parse(text)));
  return all;
}

bool communicates(const Graph& graph) {
  return std::ranges::any_of(
      graph.routines, [](const Routine& routine) { return std::ranges::any_of(routine.ops, graph::is_collective); });
}

// Searches may end on different shapes, and then one rank's time says nothing about another's work.
bool all_do_the_same(Consensus& consensus, const Work& work) {
  const std::vector<double> flops = consensus.gather(work.flops.value_or(0));
  return std::ranges::min(flops) == std::ranges::max(flops);
}

// What the ranks do without communicating: Job::alone.
struct Baseline {
  Metrics own;           // This rank's figures, with all at work.
  double slowest_s = 0;  // Likewise.
  double single = 0;     // The first rank's headline, with the others at rest.
};

class CaseRun {
 public:
  CaseRun(const Case& benchmark, Backend& backend, const MeasureHooks& hooks)
      : benchmark_(benchmark),
        backend_(backend),
        hooks_(hooks),
        consensus_(hooks.team),
        result_{.id = benchmark.id,
                .workload = benchmark.workload,
                .device = backend.device().id,
                .params = benchmark.params} {}

  // However `body` ends on one rank, the result's status is the same on all.
  Result concluded(const std::function<void()>& body) {
    try {
      try {
        body();
        // Collectives are verified on samples, which a link that went bad meanwhile may have got past.
        if (std::exchange(links_were_sound_, false)) check_links(backend_, consensus_, hooks_);
        return result_;
      } catch (const Unsupported& reason) {
        consensus_.leave(reason, false);
      } catch (const CaseFailed& reason) {
        consensus_.leave(reason, true);
      }
    } catch (const Unsupported& reason) {
      result_.verification.reset();
      result_.ranks.clear();
      result_.skip(reason.cause, reason.what());
      return result_;
    } catch (const CaseFailed& reason) {
      if (result_.verification) result_.verification->passed = false;
      result_.ranks.clear();
      result_.fail(reason.cause, reason.what());
      if (links_were_sound_) blame_a_link();
      return result_;
    }
  }

  Target target() {
    const std::vector<DeviceInfo> devices = gather_all(consensus_, backend_.device());
    const std::vector<double> available = consensus_.gather(static_cast<double>(backend_.available_bytes()));
    Target target{.device = backend_.device(),
                  .image_layout = [this](Precision precision) { return backend_.image_layout(precision); },
                  .try_out = [this](const Job& job) { return try_out(job); },
                  .now = hooks_.now,
                  .rank = consensus_.rank()};
    for (std::size_t rank = 0; rank < devices.size(); ++rank) {
      target.ranks.push_back({devices[rank], static_cast<std::int64_t>(available[rank])});
    }
    return target;
  }

  void measure(const Job& job) {
    result_.work = job.work;
    result_.headline = job.headline;
    result_.memory_bytes = graph::plan_memory(job.graph).device_bytes;
    if (consensus_.size() > 1 && communicates(job.graph)) {
      check_links(backend_, consensus_, hooks_);
      links_were_sound_ = true;
    }
    std::optional<Baseline> baseline;
    if (job.alone && consensus_.size() > 1) baseline = measure_alone(job.alone());

    if (job.what_would_fit) graph::require_room(job, *result_.memory_bytes, backend_.available_bytes());
    Measurement measurement(job, backend_, hooks_, consensus_);
    Sampled sampled;
    try {
      sampled = measurement.run(max_time_s());
    } catch (const CaseFailed&) {
      measurement.report(result_, false);
      throw;
    }
    measurement.report(result_, true);
    const Arithmetic arithmetic = arithmetic_of(job, measurement.trial().program());
    result_.fp16_sums = arithmetic.fp16_sums;
    const Limits limits = limits_of(job, arithmetic, backend_.device(), hooks_);
    const std::vector<double> ends_s =
        job.needs_timeline ? record_timeline(measurement.trial()) : std::vector<double>{};
    const Result before_rates = result_;
    const Timing& time = job.shared || all_do_the_same(consensus_, job.work) ? sampled.slowest : sampled.own;
    result_ = rated(before_rates, job, limits, time, ends_s);
    // One device is its own baseline; a second measurement would only pass noise off as communication.
    if (job.alone && !baseline) baseline = {result_.metrics, time.median_s, result_.metrics.at(job.headline)};
    if (baseline) add_scaling(*baseline, time);
    if (hooks_.profile) result_.profile = profile_ops(measurement.trial(), hooks_);
    result_.status = Status::ok;
    if (consensus_.size() == 1) return;

    RankResult own{.median_s = sampled.own.median_s};
    if (baseline) own.metrics = baseline->own;
    if (!job.shared) own.metrics = rated(before_rates, job, limits, sampled.own, ends_s).metrics;
    own.metrics[metric::memory_bytes] = static_cast<double>(result_.memory_bytes.value_or(0));
    merge_with_others(std::move(own), job.shared);
  }

 private:
  double max_time_s() const { return benchmark_.params[kMaxTime]; }

  Result rated(Result result, const Job& job, const Limits& own, const Timing& time,
               const std::vector<double>& ends_s) {
    result.time = time;
    add_rates(result, job, time, job.shared ? pooled(own, consensus_) : own);
    if (job.extra_metrics) job.extra_metrics(result.metrics, time, ends_s);
    return result;
  }

  Baseline measure_alone(const Job& job) {
    Measurement measurement(job, backend_, hooks_, consensus_);
    const Sampled together = measurement.run(max_time_s());
    const Limits limits = limits_of(job, arithmetic_of(job, measurement.trial().program()), backend_.device(), hooks_);
    const auto figures = [&](const Timing& time) {
      Result result;
      add_rates(result, job, time, limits);
      return result.metrics;
    };
    Baseline baseline{figures(together.own), together.slowest.median_s};
    const Metrics single = consensus_.rank() == 0 ? figures(measurement.sample_alone(max_time_s())) : baseline.own;
    baseline.single = consensus_.gather(single.at(job.headline)).front();
    return baseline;
  }

  void add_scaling(const Baseline& baseline, const Timing& time) {
    Metrics& metrics = result_.metrics;
    metrics[metric::single(result_.headline)] = baseline.single;
    metrics[metric::scaling_efficiency_percent] =
        100 * metrics.at(result_.headline) / (consensus_.size() * baseline.single);
    metrics[metric::exposed_communication_ms] = 1e3 * std::max(time.median_s - baseline.slowest_s, 0.0);
  }

  void merge_with_others(RankResult own, bool shared) {
    const Team& team = *consensus_.team();
    own.rank = team.global_ranks().at(team.rank());
    own.device = backend_.device().id;
    own.name = backend_.device().name;
    own.telemetry = result_.telemetry;
    if (own.telemetry) own.telemetry->series.clear();  // It would make up most of a large team's file.
    result_.ranks = {std::move(own)};
    std::vector<std::string> names;
    names.reserve(team.size());
    for (int rank = 0; rank < team.size(); ++rank) names.push_back(team.name_of(rank));
    result_ = merge_ranks(gather_all(consensus_, result_), names, shared);
  }

  std::optional<double> try_out(const Job& job) const {
    constexpr double kGlimpseS = 0.05;
    try {
      const std::unique_ptr<Program> program = backend_.compile(job.graph, hooks_.compile_options(nullptr));
      Consensus nobody;
      Trial trial(job, *program, hooks_, nobody);
      trial.enter_stage("searching");
      trial.run(job.setup);
      return sample(trial, warm_up(trial, kGlimpseS), kGlimpseS).own.median_s;
    } catch (const Unsupported&) {
      return std::nullopt;
    }
  }

  // A wrong sum does not tell whose data was wrong, but a link that has gone bad may still be so.
  void blame_a_link() {
    Consensus anew(hooks_.team);
    try {
      check_links(backend_, anew, hooks_);
    } catch (const CaseFailed& finding) {
      result_.reason += std::string("; checked again, ") + finding.what();
      result_.cause = finding.cause;
    }
  }

  const Case& benchmark_;
  Backend& backend_;
  const MeasureHooks& hooks_;
  Consensus consensus_;
  Result result_;
  bool links_were_sound_ = false;
};

}  // namespace

Result measure(const Case& benchmark, Backend& backend, const MeasureHooks& hooks) {
  CaseRun run(benchmark, backend, hooks);
  return run.concluded([&] { run.measure(find_workload(benchmark.workload)->build(benchmark, run.target())); });
}

Result measure(const Case& benchmark, const Job& job, Backend& backend, const MeasureHooks& hooks) {
  CaseRun run(benchmark, backend, hooks);
  return run.concluded([&] { run.measure(job); });
}

}  // namespace gpubench::measure
