#include <fmt/format.h>

#include <utility>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::latency {
namespace {

enum class Call : std::uint8_t { launch, graph, h2d, d2h };
const auto kKind =
    choice_parameter<Call>("kind", {"launch", "graph", "h2d", "d2h"},
                           "An empty kernel, a captured graph of one, or a copy of 4 bytes from or to pinned memory")
        .as_bare();
const auto kWait =
    flag_parameter("wait", true, "The host waits for each one: a round trip. If false, the time between queued ones")
        .as_quiet();

// One word, as when a program reads a loss or sends a token.
void add_copy(Job& job, const graph::Builder& step, std::uint64_t seed, bool to_device) {
  const graph::Builder setup(job.graph, "setup");
  job.setup = {setup.routine()};
  TensorId from = setup.filled("source", DType::f32, {1}, {stream_key(seed, "source")});
  const TensorId on_host = job.graph.add_tensor({.name = "host", .shape = {1}, .storage = Storage::host});
  if (to_device) setup.emit(Copy{std::exchange(from, on_host), on_host});
  const TensorId to = to_device ? step.persistent("destination", DType::f32, {1}) : on_host;
  step.emit(Copy{from, to});
  job.answers = {to};
}

Job build(const Case& benchmark, const Target& target) {
  const Call kind = benchmark.params[kKind];
  if (!target.device.is_gpu() && kind != Call::launch) {
    throw Unsupported(fmt::format("the CPU has no {}; kind=launch works",
                                  kind == Call::graph ? "captured graphs" : "link to the host"));
  }

  Job job{.headline = metric::latency_us};
  const graph::Builder step(job.graph, "step", kind == Call::graph);
  if (kind == Call::h2d || kind == Call::d2h) {
    add_copy(job, step, seed_of(benchmark), kind == Call::h2d);
  } else {
    step.emit(EmptyLaunch{});
  }
  job.steps = {{step.routine()}};
  if (benchmark.params[kWait]) {
    const graph::Builder wait(job.graph, "wait");
    wait.emit(Wait{});
    job.steps.front().push_back(wait.routine());
  }
  job.extra_metrics = [](Metrics& metrics, const Timing& time, const std::vector<double>&) {
    metrics[metric::latency_us] = time.median_s * 1e6;
  };
  return job;
}

const Registration registration{{
    .name = "latency",
    .summary = "The fixed cost of giving the device something to do",
    .parameters = {kKind, kWait},
    .build = build,
}};

}  // namespace
}  // namespace gpubench::workloads::latency
