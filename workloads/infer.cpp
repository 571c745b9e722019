#include "graph/cost.hpp"
#include "workloads/classifier.hpp"

namespace gpubench {
namespace {

Job build(const Case& benchmark, const Target& target) {
  Job job;
  const Builder setup(job.graph, "setup");
  const Builder step(job.graph, "step", benchmark.params.flag("graph"));
  const TensorId logits = add_classifier(job, benchmark, target, false, setup, setup, step).logits;
  job.graph.tensors[static_cast<std::size_t>(logits.index)].storage = Storage::persistent;
  job.setup = {setup.routine()};
  job.steps = {{step.routine()}};
  job.answers = {logits};
  const Cost cost = cost_of(job.graph, step.routine());
  job.work.flops = cost.flops;
  job.work.bytes = cost.bytes;
  return job;
}

const Registration infer{{"infer", "The forward pass of an image classifier", classifier_parameters(), nullptr, build}};

}  // namespace
}  // namespace gpubench
