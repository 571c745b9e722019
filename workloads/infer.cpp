#include "graph/cost.hpp"
#include "workloads/network_case.hpp"
#include "workloads/parameters.hpp"

namespace gpubench::workloads::infer {
namespace {

void resolve(Case& benchmark) { resolve_network(benchmark, false); }

Job build(const Case& benchmark, const Target& target) {
  Job job;
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder step(job.graph, "step", benchmark.params[kGraph]);
  const TensorId logits = add_model(job, benchmark, target, false, {setup, setup, step}).outputs.logits;
  job.graph.tensors[static_cast<std::size_t>(logits.index)].storage = Storage::persistent;
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  job.answers = {logits};
  const graph::Cost cost = graph::cost_of(job.graph, step.routine());
  job.work.flops = cost.flops;
  job.work.bytes = cost.bytes;
  return job;
}

const Registration registration{
    {"infer", "The forward pass of an image classifier or an autoencoder", network_parameters(), resolve, build}};

}  // namespace
}  // namespace gpubench::workloads::infer
