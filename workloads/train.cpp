#include <algorithm>

#include "gpubench/errors.hpp"
#include "graph/backward.hpp"
#include "graph/buckets.hpp"
#include "graph/cost.hpp"
#include "workloads/network_case.hpp"
#include "workloads/parameters.hpp"
#include "workloads/team_case.hpp"

namespace gpubench::workloads::train {
namespace {

constexpr float kFirstLossScale = 65536;
// In ten steps a model has learnt its one batch, and its gradients are no longer those of real training.
constexpr std::int64_t kStepsBetweenResets = 8;
// The autoencoder learns slowly, and on a GPU it takes more of its steps to make a sample long enough to time.
constexpr std::int64_t kAutoencoderStepsBetweenResets = 32;

const auto kInput =
    choice_parameter("input", {"device", "host"}, "host copies each batch from pinned memory, overlapped").as_quiet();
const auto kParallel =
    sharing_parameter("parallel", {"data"}, "Give each device a batch of its own, and average the gradients");

void resolve(Case& benchmark) {
  resolve_network(benchmark, true);
  settle_sharing(benchmark.params, kParallel, "data");
}

Sgd add_optimiser(const graph::Builder& reset, const Network& network, const std::vector<TensorId>& gradients,
                  const Job::Training& training) {
  Sgd sgd{.loss_scale = training.loss_scale, .overflow = training.overflow};
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const auto [master, used] = network.parameters()[i];
    const Tensor& like = reset[master];
    const TensorId velocity =
        reset.filled(like.name + ".velocity", DType::f32, like.shape, Seeded::constant(0), like.layout);
    sgd.parameters.push_back({master, velocity, gradients[i], used == master ? TensorId{} : used});
  }
  return sgd;
}

// As a data loader does: each step takes the fp32 batch that arrived during the one before, and starts the copy of
// the next. What the last routine takes is how long the card waited for it.
void feed_from_host(Job& job, const graph::Builder& setup, const Network::Input& examples) {
  const Tensor like = job.graph[examples.tensor];
  const TensorId arrived = setup.filled("arrived", DType::f32, like.shape, examples.values, like.layout);
  const TensorId on_host = job.graph.add_tensor({"batch", DType::f32, like.shape, like.layout, Storage::host});
  setup.emit(Copy{arrived, on_host});

  const graph::Builder feed(job.graph, "feed");
  feed.emit(Convert{arrived, examples.tensor});
  feed.emit(Copy{.from = on_host, .to = arrived, .overlapped = true});
  const graph::Builder wait(job.graph, "wait");
  wait.emit(Join{});
  job.steps = {{feed.routine(), job.steps[0][0], wait.routine()}};
  job.needs_timeline = true;
  job.extra_metrics = [](Metrics& metrics, const Timing& /*time*/, const std::vector<double>& ends_s) {
    metrics[metric::input_wait_ms] = 1e3 * (ends_s[2] - ends_s[1]);
    metrics[metric::input_wait_percent] = 100 * (ends_s[2] - ends_s[1]) / ends_s[2];
  };
}

// Replaces the loss and the gradients by their means over the team.
void average_over_team(const graph::Builder& step, TensorId& loss, std::vector<TensorId>& gradients) {
  std::vector<AllReduce::Part> parts = {{loss, step.persistent("mean_loss", DType::f32, {1})}};
  loss = parts.back().out;
  for (TensorId& gradient : gradients) {
    parts.push_back({gradient, step.temporary_like(gradient, step[gradient].name + ".mean")});
    gradient = parts.back().out;
  }
  graph::average_in_buckets(step, parts);
}

// This rank's batch, which follows those of the ranks before it in the seeded inputs.
Job step_job(const Case& benchmark, const Target& target, std::int64_t first_example, bool averages) {
  const Params& params = benchmark.params;
  const bool host_input = params[kInput] == "host";
  if (host_input && !target.device.is_gpu()) throw Unsupported("the CPU has no link to the host; input=device works");

  Job job{.max_iterations = params.text("model") == "vae" ? kAutoencoderStepsBetweenResets : kStepsBetweenResets};
  const graph::Builder setup(job.graph, "setup");
  const graph::Builder reset(job.graph, "reset");
  const graph::Builder step(job.graph, "step", params[kGraph]);
  const Model model = add_model(job, benchmark, target, true, {setup, reset, step}, first_example);
  Job::Training training{.loss = model.outputs.loss,
                         .loss_scale = model.outputs.loss_scale,
                         .overflow = reset.filled("overflow", DType::i32, {1}, Seeded::constant(0)),
                         .first_loss_scale = params[kNetworkDtype] == Precision::fp16 ? kFirstLossScale : 1};
  std::vector<TensorId> weights;
  for (const Network::Parameter& parameter : model.network.parameters()) weights.push_back(parameter.used);
  std::vector<TensorId> gradients = graph::append_backward(step, model.outputs.gradients, weights);
  if (averages) average_over_team(step, training.loss, gradients);
  const Sgd sgd = add_optimiser(reset, model.network, gradients, training);
  step.emit(sgd);
  for (const Sgd::Parameter& parameter : sgd.parameters) {
    if (averages) job.replicated.push_back(parameter.weight);
  }

  job.setup = {setup.routine()};
  job.reset = {reset.routine()};
  job.steps = {{step.routine()}};
  job.training = training;
  // The first layer's velocity depends on every op of both passes.
  job.answers = {training.loss, sgd.parameters.front().velocity, sgd.parameters.back().velocity};
  const graph::Cost cost = graph::cost_of(job.graph, step.routine());
  job.work.flops = cost.flops;
  job.work.bytes = cost.bytes;
  if (host_input) feed_from_host(job, setup, model.network.inputs().front());
  return job;
}

Job data_parallel_job(const Case& benchmark, Target target) {
  // Gradients are summed as they lie in memory, and unlike cards may each prefer another layout.
  const auto unlike = [&](const RankInfo& rank) { return rank.device.architecture() != target.device.architecture(); };
  if (std::ranges::any_of(target.ranks, unlike)) target.image_layout = [](Precision) { return Layout::channels_last; };

  const auto ranks = static_cast<double>(target.ranks.size());
  const std::int64_t first_example = target.rank * benchmark.params[kNetworkBatch];
  Job job = step_job(benchmark, target, first_example, ranks > 1);
  job.shared = true;
  if (ranks > 1) {  // A wait for input could not be told from one for gradients, which share its stream.
    job.extra_metrics = nullptr;
    job.needs_timeline = false;
  }
  job.alone = [=] { return step_job(benchmark, target, first_example, false); };
  for (std::optional<double>* work : {&job.work.flops, &job.work.bytes, &job.work.examples}) {
    *work = work->value_or(0) * std::max(ranks, 1.0);
  }
  return job;
}

Job build(const Case& benchmark, const Target& target) {
  return benchmark.params.has(kParallel) ? data_parallel_job(benchmark, target) : step_job(benchmark, target, 0, false);
}

std::vector<Parameter> parameters() {
  std::vector<Parameter> all = network_parameters();
  all.insert(all.end(), {kInput, kParallel, kGpus});
  return all;
}

const Registration registration{Workload{.name = "train",
                                         .summary = "A training step: forward, loss, backward and SGD with momentum",
                                         .parameters = parameters(),
                                         .resolve = resolve,
                                         .build = build,
                                         .spread = spread_if_set(kParallel.name)}};

}  // namespace
}  // namespace gpubench::workloads::train
