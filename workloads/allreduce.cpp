#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "workloads/parameters.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::allreduce {
namespace {

// From where only latency counts to where only bandwidth does.
constexpr std::int64_t kFirstSize = 1 << 10, kLastSize = 256 << 20, kSizeStep = 8;

const auto kSize = bytes_parameter("size", {}, "Bytes on each device; if not given, 1KiB to 256MiB in steps of 8 times",
                                   std::int64_t{1} << 40, 2);
const auto kDtype = dtype_parameter({"fp32", "fp16", "bf16"}, "Type of the values");

void resolve(Case& benchmark) {
  if (!benchmark.params.has(kSize)) return;
  const std::int64_t size = benchmark.params[kSize];
  const int element = size_of(storage_of(benchmark.params[kDtype]));
  if (size % element == 0) return;
  throw BadInput(
      fmt::format("size {} is not a multiple of {} bytes, as {} needs", size, element, benchmark.params.text(kDtype)));
}

std::vector<Case> spread(const Case& benchmark, const Fleet& fleet) {
  Case on_team = on_first_gpus(benchmark, fleet).front();
  if (benchmark.params.has(kSize)) return {on_team};
  std::vector<Case> cases;
  for (std::int64_t size = kFirstSize; size <= kLastSize; size *= kSizeStep) {
    on_team.params.set(kSize, size);
    cases.push_back(on_team);
  }
  return cases;
}

Job build(const Case& benchmark, const Target& target) {
  const DType type = storage_of(benchmark.params[kDtype]);
  const std::int64_t size = benchmark.params[kSize];
  const std::int64_t ranks = std::ssize(target.ranks);
  const Shape shape = {size / size_of(type)};

  Job job{.headline = ranks > 1 ? metric::busbw_gbps : metric::algbw_gbps, .shared = true};
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder step(job.graph, "step");
  const TensorId x = setup.filled("x", type, shape, {stream_key(seed_of(benchmark), fmt::format("x.{}", target.rank))});
  const TensorId sum = step.persistent("sum", type, shape);
  step.emit(AllReduce{.parts = {{x, sum}}});
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  job.answers = job.replicated = {sum};
  job.work.bytes = static_cast<double>(size);
  if (ranks <= 1) job.notes.emplace_back("with one device the sum is only a copy, so there is no bus bandwidth");

  // As nccl-tests has them. Each rank must send, and receive, 2 (n - 1) / n times the buffer.
  job.extra_metrics = [bytes = *job.work.bytes, n = static_cast<double>(ranks)](Metrics& metrics, const Timing& time,
                                                                                const std::vector<double>&) {
    metrics[metric::latency_us] = time.median_s * 1e6;
    metrics[metric::algbw_gbps] = bytes / 1e9 / time.median_s;
    if (n > 1) metrics[metric::busbw_gbps] = metrics[metric::algbw_gbps] * 2 * (n - 1) / n;
  };
  return job;
}

const Registration registration{{
    .name = "allreduce",
    .summary = "The sum of a buffer over several cards or MPI ranks, as nccl-tests measures it",
    .parameters = {kSize, kDtype, kGpus},
    .resolve = resolve,
    .build = build,
    .spread = spread,
}};

}  // namespace
}  // namespace gpubench::workloads::allreduce
