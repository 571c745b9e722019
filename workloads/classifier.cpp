#include "workloads/classifier.hpp"

#include <algorithm>
#include <array>

#include "workloads/parameters.hpp"

namespace gpubench {
namespace {

struct Model {
  std::string_view name;
  TensorId (*forward)(Network&, TensorId images, std::int64_t classes);
  bool depthwise;  // Our depthwise kernels take channels last, on every card.
};
constexpr std::array kModels = {Model{"resnet50", resnet50, false}, Model{"mobilenet_v2", mobilenet_v2, true}};

// Means of 0 and variances of 1, as in a new PyTorch model.
void write_running_statistics(Program& program, TensorId running, std::int64_t channels) {
  std::vector<float> values(static_cast<std::size_t>(2 * channels));
  std::fill(values.begin() + channels, values.end(), 1.0F);
  program.write(running, 0, std::as_bytes(std::span(values)));
}

}  // namespace

std::vector<Parameter> classifier_parameters() {
  std::vector<std::string> names;
  names.reserve(kModels.size());
  for (const Model& model : kModels) names.emplace_back(model.name);
  return {choice_parameter("model", names, "Architecture"),
          integer_parameter("batch", 64, "Images in each step", 1 << 16),
          integer_parameter("image", 224, "Height and width in pixels", 8192),
          integer_parameter("classes", 1000, "Outputs of the last layer", 1 << 20, 2),
          choice_parameter("dtype", {"fp32", "tf32", "fp16", "bf16"}, "Type of activations and of the weights in use"),
          graph_parameter()};
}

Classifier add_classifier(Job& job, const Case& benchmark, const Target& target, bool training, const Builder& setup,
                          const Builder& initial, const Builder& forward) {
  const Params& params = benchmark.params;
  const Model& model = *std::ranges::find(kModels, params.text("model"), &Model::name);
  const Network::Options options{
      .precision = params.precision(),
      .layout = model.depthwise ? Layout::channels_last : target.image_layout(params.precision()),
      .seed = seed_of(benchmark),
      .training = training};
  const Shape shape = {params.integer("batch"), 3, params.integer("image"), params.integer("image")};
  Classifier classifier{Network(initial, forward, options),
                        setup.filled("input", storage_of(options.precision), shape,
                                     seeded_unit_variance(options.seed, "input"), options.layout)};
  classifier.logits = model.forward(classifier.network, classifier.images, params.integer("classes"));

  std::vector<std::pair<TensorId, std::int64_t>> running;
  for (const TensorId id : classifier.network.running_statistics()) running.emplace_back(id, job.graph[id].columns());
  job.load = [running](Program& program, const Heartbeat& /*heartbeat*/) {
    for (const auto& [tensor, channels] : running) write_running_statistics(program, tensor, channels);
  };
  job.work = {.examples = params.number("batch"), .parameters = classifier.network.parameter_count()};
  job.headline = "examples_per_s";
  job.compute_unit = params.text("dtype");
  return classifier;
}

}  // namespace gpubench
