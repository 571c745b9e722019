#include "runner/dry_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cards/peaks.hpp"
#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/job_memory.hpp"
#include "graph/memory_plan.hpp"
#include "io/text.hpp"
#include "io/units.hpp"
#include "results/engines.hpp"
#include "results/result_json.hpp"
#include "results/table.hpp"
#include "results/wording.hpp"
#include "runner/external.hpp"
#include "runner/llama_cpp.hpp"
#include "runner/scratch_models.hpp"
#include "tools/external_case.hpp"

namespace gpubench::runner {
namespace {

// Rough figures, for a duration that tells seconds from minutes from hours.
constexpr double kShareOfPeak = 0.5;
constexpr double kCoreTflops = 0.04, kCoreGbps = 5;
constexpr double kUnknownCardTflops = 5, kUnknownCardGbps = 200;
constexpr double kFillBytesPerCoreS = 3e8;
constexpr double kGpuOverheadS = 1.5;  // Choosing plans, and the shortest warm-up.
constexpr double kUsualSamplingS = 3;
constexpr double kIterationsBeyondSamples = 4;  // Choosing plans, verifying, warming up and the audit.

struct Planned {
  const Case* benchmark = nullptr;
  const DeviceInfo* device = nullptr;  // Of a team, the first.
  std::optional<std::int64_t> memory_bytes;
  double seconds = 0;
  std::string problem;  // Why it would not run.
  std::string command;  // Of a case that starts another program.
  std::optional<std::int64_t> scratch_bytes;
};

double rough_seconds(const Case& benchmark, const Job& job, const DeviceInfo& device, std::int64_t memory_bytes) {
  const auto rate = [&](std::string_view unit, double per_core, double unknown_card) {
    if (const std::optional<Peak> peak = cards::peak_of(device, unit)) return kShareOfPeak * peak->rated;
    return device.is_gpu() ? unknown_card : per_core * device.threads;
  };
  const double iteration_s =
      std::max(job.work.flops.value_or(0) / 1e12 / rate(job.compute_unit, kCoreTflops, kUnknownCardTflops),
               job.work.bytes.value_or(0) / 1e9 / rate("memory", kCoreGbps, kUnknownCardGbps));
  const double setup_s =
      device.is_gpu() ? kGpuOverheadS : static_cast<double>(memory_bytes) / kFillBytesPerCoreS / device.threads;
  const double sampling_s =
      std::max(std::min(benchmark.params.number("max_time"), kUsualSamplingS), (iteration_s > 1 ? 3 : 6) * iteration_s);
  return setup_s + kIterationsBeyondSamples * iteration_s + sampling_s;
}

// Takes in the needs of one rank, so that the neediest decides.
void plan_rank(Planned& planned, const Target& target) {
  const Job job = find_workload(planned.benchmark->workload)->build(*planned.benchmark, target);
  const std::int64_t bytes = graph::plan_memory(job.graph).device_bytes;
  planned.memory_bytes = std::max(planned.memory_bytes.value_or(0), bytes);
  if (target.device.memory_bytes > 0) graph::require_room(job, bytes, target.device.memory_bytes);
  const int samplings = job.alone && target.ranks.size() > 1 ? 3 : 1;  // Together, apart, and the first by itself.
  planned.seconds = std::max(planned.seconds, samplings * rough_seconds(*planned.benchmark, job, target.device, bytes));
}

void plan_command(Planned& planned) {
  constexpr double kUsualRunS = 60;
  const Case& benchmark = *planned.benchmark;
  require_confinable(benchmark, *planned.device);
  planned.command = tools::shown_command(benchmark, planned.device->is_gpu());
  tools::command_of(benchmark, planned.device->is_gpu());  // Throws if it is not installed.
  planned.seconds = benchmark.params.number("repeats") * std::min(kUsualRunS, benchmark.params.number("timeout"));
}

void plan_llama_cpp(Planned& planned, const Target& target, const RunOptions& options) {
  constexpr double kWrittenBytesPerS = 2e8;
  const Case& benchmark = *planned.benchmark;
  std::vector<DeviceInfo> devices;
  devices.reserve(target.ranks.size());
  for (const RankInfo& rank : target.ranks) devices.push_back(rank.device);
  const LlamaCppCase llama_cpp(benchmark, devices, options.llama_bench);
  const bool is_written = llama_cpp.model.must_be_written();
  planned.command = llama_cpp.shown_command(is_written ? "MODEL.gguf" : benchmark.path);
  if (const auto bytes = llama_cpp.model.memory_bytes()) planned.memory_bytes = *bytes / std::ssize(devices);
  if (is_written) {
    planned.scratch_bytes = llama_cpp.model.bytes();
    require_scratch_room(*planned.scratch_bytes);
  }
  const tools::LlamaCppCommand& command = llama_cpp.command;
  const Job like{.work = {.flops = 2 * llama_cpp.model.parameters().value_or(0) *
                                   static_cast<double>(command.batch * command.tokens),
                          .bytes = static_cast<double>(llama_cpp.model.memory_bytes().value_or(0) *
                                                       (command.decodes ? command.tokens : 1))},
                 .compute_unit = "fp16"};
  planned.seconds = rough_seconds(benchmark, like, devices.front(), 0) +
                    static_cast<double>(planned.scratch_bytes.value_or(0)) / kWrittenBytesPerS;
}

Planned plan(const Task& task, const std::vector<int>& ranks, const std::vector<DeviceInfo>& devices,
             const RunOptions& options) {
  Planned planned{.benchmark = &task.benchmark, .device = &devices.at(ranks.front()), .problem = task.why_not};
  Target target{.image_layout = [](Precision) { return Layout::channels_last; }};
  for (const int rank : ranks) target.ranks.push_back({devices[rank], devices[rank].memory_bytes});
  try {
    if (planned.problem.empty() && tools::is_external(task.benchmark)) plan_command(planned);
    if (planned.problem.empty() && results::is_llama_cpp(task.benchmark.params))
      plan_llama_cpp(planned, target, options);
    for (; planned.problem.empty() && planned.command.empty() && target.rank < std::ssize(ranks); ++target.rank) {
      target.device = target.ranks[target.rank].device;
      plan_rank(planned, target);
    }
  } catch (const Unsupported& error) {
    planned.problem = error.what();
    planned.seconds = 0;
  }
  return planned;
}

// Adds an entry for each result that the task would give, and returns how long it would take.
double add_plans(std::vector<Planned>& plans, const Task& task, const std::vector<DeviceInfo>& devices,
                 const RunOptions& options) {
  if (!task.is_concurrent()) return plans.emplace_back(plan(task, task.ranks, devices, options)).seconds;
  double seconds = 0;
  for (const int rank : task.ranks)
    seconds = std::max(seconds, plans.emplace_back(plan(task, {rank}, devices, options)).seconds);
  return seconds;
}

std::string duration_text(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s", std::ceil(seconds));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::vector<std::string> notes_on(const Planned& planned) {
  std::vector<std::string> notes;
  if (!planned.problem.empty()) notes.push_back(planned.problem);
  if (!planned.command.empty())
    notes.push_back((tools::is_external(*planned.benchmark) ? "with --allow-external: " : "") + planned.command);
  if (planned.scratch_bytes && planned.problem.empty())
    notes.push_back(fmt::format("MODEL.gguf is a temporary file of {}",
                                io::human_bytes(static_cast<double>(*planned.scratch_bytes))));
  return notes;
}

std::string as_json(const std::vector<Planned>& plans, double total_s) {
  io::Json cases = io::Json::array();
  for (const Planned& planned : plans) {
    io::Json one = {{"id", planned.benchmark->id},
                    {"workload", planned.benchmark->workload},
                    {"device", planned.device->id},
                    {"params", results::encode(planned.benchmark->params)}};
    if (planned.memory_bytes) one["memory_bytes"] = *planned.memory_bytes;
    if (!planned.command.empty()) one["command"] = planned.command;
    if (planned.scratch_bytes) one["scratch_bytes"] = *planned.scratch_bytes;
    one["estimated_s"] = planned.seconds;
    if (!planned.problem.empty()) one["reason"] = planned.problem;
    cases.push_back(std::move(one));
  }
  return io::json_text({{"estimated_s", total_s}, {"cases", std::move(cases)}});
}

std::string as_csv(const std::vector<Planned>& plans) {
  results::Table table{{{"id"}, {"device"}, {"memory_bytes"}, {"estimated_s"}, {"reason"}}};
  for (const Planned& planned : plans) {
    table.rows.push_back(
        {{planned.benchmark->id, planned.device->id, planned.memory_bytes ? std::to_string(*planned.memory_bytes) : "",
          fmt::format("{:.1f}", planned.seconds), planned.problem}});
  }
  return to_csv(table);
}

}  // namespace

std::string dry_run(const std::vector<Task>& tasks, const std::vector<DeviceInfo>& devices, const RunOptions& options,
                    std::string_view format) {
  std::vector<Planned> plans;
  double total_s = 0;
  for (const Task& task : tasks) total_s += add_plans(plans, task, devices, options);
  if (format == "json") return as_json(plans, total_s);
  if (format == "csv") return as_csv(plans);

  std::string text;
  for (const DeviceInfo& device : devices) {
    results::Table table{{{"Case"}, {"Memory", results::Align::right}, {"About", results::Align::right}}};
    for (const Planned& planned : plans) {
      if (planned.device != &device) continue;
      table.rows.push_back({{results::case_title(*planned.benchmark),
                             planned.memory_bytes ? io::human_bytes(static_cast<double>(*planned.memory_bytes)) : "",
                             planned.problem.empty() ? duration_text(planned.seconds) : "skipped"}});
      table.rows.back().notes = notes_on(planned);
    }
    if (!table.rows.empty())
      text += results::render_line(results::device_title(device), format) + results::render(table, format);
  }
  return text + results::render_line(fmt::format("{}, roughly {}. Nothing was run.", io::counted(plans.size(), "case"),
                                                 duration_text(total_s)),
                                     format);
}

}  // namespace gpubench::runner
