#include "workloads/network_case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "gpubench/errors.hpp"

namespace gpubench::workloads {
namespace {

template <TensorId (*kLogits)(Network&, TensorId images, std::int64_t classes)>
Network::Outputs classifier(Network& net, const Params& params) {
  return net.with_cross_entropy(kLogits(net, net.images(params[kNetworkImage]), params[kNetworkClasses]));
}

Network::Outputs autoencoder(Network& net, const Params& /*params*/) { return vae(net); }

constexpr std::int64_t kTotalStride = 32;

std::string too_few_values(const Params& params, std::int64_t least_batch) {
  return fmt::format(
      "batch {} at image {} leaves batch norm too few values per channel to train in {}; use a batch of {} "
      "or more, or an image over {}",
      params[kNetworkBatch], params[kNetworkImage], params.text(kNetworkDtype), least_batch, kTotalStride);
}

// Where a feature map is one pixel, batch norm has only the batch's values. Over very few of them each such layer
// multiplies the gradient, until it overflows on any device: the sooner, the more layers and the narrower the type.
template <std::int64_t kLeastAt16Pixels>
void require_batch_statistics(Params& params, bool training) {
  const std::int64_t image = params[kNetworkImage], least = image > kTotalStride / 2 ? 2 : kLeastAt16Pixels;
  if (training && image <= kTotalStride && params[kNetworkBatch] < least) throw BadInput(too_few_values(params, least));
}

// A skip, since a suite may sweep the types.
void require_batch_for_fp16(const Params& params) {
  const std::int64_t image = params[kNetworkImage], least = image > kTotalStride / 2 ? 4 : 16;
  if (params[kNetworkDtype] == Precision::fp16 && image <= kTotalStride && params[kNetworkBatch] < least)
    throw Unsupported(too_few_values(params, least));
}

void require_whole_patches(Params& params, bool /*training*/) {
  const std::int64_t image = params[kNetworkImage];
  if (image % kVitPatch == 0) return;
  throw BadInput(
      fmt::format("vit_b_16 cuts images into patches of {0} pixels, so image must be a multiple of {0}, "
                  "such as {1}, not {2}",
                  kVitPatch, (image / kVitPatch + 1) * kVitPatch, image));
}

void drop_image_and_classes(Params& params, bool /*training*/) {
  params.erase(kNetworkImage);
  params.erase(kNetworkClasses);
}

struct Architecture {
  std::string_view name;
  Network::Outputs (*add)(Network&, const Params&);
  void (*resolve)(Params&, bool training);
  std::optional<Layout> layout;  // Of its images. If absent, what the device's convolutions prefer.
  bool has_batch_norm = false;
};
constexpr std::array kArchitectures = {
    Architecture{"resnet50", classifier<resnet50>, require_batch_statistics<3>, std::nullopt, true},
    // Our depthwise kernels take channels last, on every card.
    Architecture{"mobilenet_v2", classifier<mobilenet_v2>, require_batch_statistics<2>, Layout::channels_last, true},
    Architecture{"vit_b_16", classifier<vit_b_16>, require_whole_patches, Layout::row_major},
    Architecture{"vae", autoencoder, drop_image_and_classes, Layout::row_major}};

const Architecture& architecture_of(const Params& params) {
  return *std::ranges::find(kArchitectures, params.text("model"), &Architecture::name);
}

// Means of 0 and variances of 1, as in a new PyTorch model.
RunningStatistics untrained_statistics(const std::string& /*norm_name*/, std::int64_t channels) {
  return {std::vector(channels, 0.0F), std::vector(channels, 1.0F)};
}

}  // namespace

std::vector<Parameter> network_parameters() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) names.emplace_back(architecture.name);
  return {choice_parameter("model", names, "Architecture").as_bare(),
          kNetworkBatch,
          kNetworkImage,
          kNetworkClasses,
          kNetworkDtype,
          kGraph};
}

void resolve_network(Case& benchmark, bool training) {
  architecture_of(benchmark.params).resolve(benchmark.params, training);
}

Model add_model(Job& job, const Case& benchmark, const Target& target, bool training, const Network::Routines& routines,
                std::int64_t first_example) {
  const Params& params = benchmark.params;
  const Architecture& architecture = architecture_of(params);
  if (training && architecture.has_batch_norm) require_batch_for_fp16(params);
  const Layout layout = architecture.layout ? *architecture.layout : target.image_layout(params[kNetworkDtype]);
  Model model{Network(routines, {.precision = params[kNetworkDtype],
                                 .layout = layout,
                                 .seed = seed_of(benchmark),
                                 .training = training,
                                 .batch = params[kNetworkBatch],
                                 .first_example = first_example})};
  model.outputs = architecture.add(model.network, params);

  job.load = model.network.loader(untrained_statistics);
  job.work = {.examples = params.number(kNetworkBatch), .parameters = model.network.parameter_count()};
  job.headline = metric::examples_per_s;
  job.compute_unit = params.text(kNetworkDtype);
  return model;
}

}  // namespace gpubench::workloads
