#include <fmt/format.h>

#include <utility>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "graph/builder.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::latency {
namespace {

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
  const std::string& kind = benchmark.params.text("kind");
  if (!target.device.is_gpu() && kind != "launch") {
    throw Unsupported(
        fmt::format("the CPU has no {}; kind=launch works", kind == "graph" ? "CUDA graphs" : "link to the host"));
  }

  Job job{.headline = "latency_us"};
  const graph::Builder step(job.graph, "step", kind == "graph");
  if (kind == "h2d" || kind == "d2h") {
    add_copy(job, step, seed_of(benchmark), kind == "h2d");
  } else {
    step.emit(EmptyLaunch{});
  }
  job.steps = {{step.routine()}};
  if (benchmark.params.flag("wait")) {
    const graph::Builder wait(job.graph, "wait");
    wait.emit(Wait{});
    job.steps.front().push_back(wait.routine());
  }
  job.extra_metrics = [](Metrics& metrics, const Timing& time, const std::vector<double>&) {
    metrics["latency_us"] = time.median_s * 1e6;
  };
  return job;
}

const Registration registration{{
    .name = "latency",
    .summary = "The fixed cost of giving the device something to do",
    .parameters = {choice_parameter(
                       "kind", {"launch", "graph", "h2d", "d2h"},
                       "An empty kernel, a CUDA graph of one, or a copy of 4 bytes from or to pinned memory"),
                   {.name = "wait",
                    .kind = Parameter::Kind::flag,
                    .fallback = true,
                    .help = "The host waits for each one: a round trip. If false, the time between queued ones",
                    .quiet = true}},
    .build = build,
}};

}  // namespace
}  // namespace gpubench::workloads::latency
