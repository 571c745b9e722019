#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "workloads/parameters.hpp"
#include "workloads/rotation.hpp"

namespace gpubench::workloads::conv {
namespace {

constexpr std::int64_t kMostChannels = 1 << 16;
constexpr std::int64_t kLargestSide = 1 << 14;

std::int64_t output_side(const Params& params, std::string_view side) {
  return (params.integer(side) + 2 * params.integer("pad") - params.integer("kernel")) / params.integer("stride") + 1;
}

void resolve(Case& benchmark) {
  Params& params = benchmark.params;
  const std::int64_t kernel = params.integer("kernel");
  if (!params.has("width")) params.set("width", params.integer("height"));
  if (!params.has("pad")) params.set("pad", kernel / 2);
  if (params.integer("pad") >= kernel) {
    throw BadInput(fmt::format("pad {} must be less than kernel {}", params.integer("pad"), kernel));
  }
  for (const char* side : {"height", "width"}) {
    if (params.integer(side) + 2 * params.integer("pad") >= kernel) continue;
    throw BadInput(fmt::format("kernel {} is larger than the padded {}", kernel, side));
  }
  for (const char* name : {"channels", "filters"}) {
    if (params.integer(name) % params.integer("groups") == 0) continue;
    throw BadInput(fmt::format("groups {} must divide {} {}", params.integer("groups"), name, params.integer(name)));
  }
  const double widest = std::max(params.number("channels"), params.number("filters"));
  if (params.number("batch") * params.number("height") * params.number("width") * widest > 0x1p48) {
    throw BadInput("batch x channels x height x width is over the limit of 2^48 elements");
  }
}

Job build(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  const Precision precision = params.precision();
  const std::string& pass_name = params.text("pass");
  const ConvPass pass = pass_name == "forward" ? ConvPass::forward
                        : pass_name == "data"  ? ConvPass::data
                                               : ConvPass::filter;
  const std::int64_t batch = params.integer("batch");
  const std::int64_t channels = params.integer("channels");
  const std::int64_t filters = params.integer("filters");
  const std::int64_t kernel = params.integer("kernel");
  const std::int64_t group_channels = channels / params.integer("groups");
  const bool depthwise = group_channels == 1 && channels > 1;
  const Layout layout = depthwise ? Layout::channels_last : target.image_layout(precision);

  Job job{.headline = "tflops", .compute_unit = params.text("dtype"), .may_skip_multiplications = kernel > 1};
  const graph::Builder setup(job.graph, "setup");
  job.setup = {setup.routine()};
  const graph::Cost cost = add_steps_in_turn(job, target.device, [&](const graph::Builder& step) {
    TensorId answer;
    const auto tensor = [&](const char* name, ConvPass written_by, Shape shape) {
      const TensorId id = step.persistent(name, storage_of(precision), std::move(shape), layout);
      if (pass == written_by) {
        answer = id;
      } else {
        setup.emit(Fill{id, {stream_key(seed_of(benchmark), name)}});
      }
      return id;
    };
    step.emit(
        Conv{.x = tensor("x", ConvPass::data, {batch, channels, params.integer("height"), params.integer("width")}),
             .w = tensor("w", ConvPass::filter, {filters, group_channels, kernel, kernel}),
             .y = tensor("y", ConvPass::forward,
                         {batch, filters, output_side(params, "height"), output_side(params, "width")}),
             .pass = pass,
             .stride = static_cast<int>(params.integer("stride")),
             .pad = static_cast<int>(params.integer("pad")),
             .math = math_of(precision)});
    return answer;
  });
  job.work = {.flops = cost.flops, .bytes = cost.bytes};
  return job;
}

const Registration registration{{
    "conv",
    "One pass of a 2-D convolution",
    {integer_parameter("batch", 64, "Images", 1 << 16),
     integer_parameter("channels", 128, "Input channels", kMostChannels),
     integer_parameter("height", 28, "Input height", kLargestSide),
     {.name = "width", .help = "Input width (default: height)", .max = kLargestSide},
     integer_parameter("filters", 128, "Output channels", kMostChannels),
     integer_parameter("kernel", 3, "Filter height and width", 64),
     integer_parameter("stride", 1, "Stride", 64),
     {.name = "pad", .help = "Zeros on each side (default: kernel / 2)", .min = 0, .max = 63},
     integer_parameter("groups", 1, "Groups; as many as channels is depthwise", kMostChannels),
     choice_parameter("dtype", {"fp32", "tf32", "fp16", "bf16"}, "Type of images and filters"),
     choice_parameter("pass", {"forward", "data", "filter"}, "The output, or the gradient of the data or the filter")},
    resolve,
    build,
}};

}  // namespace
}  // namespace gpubench::workloads::conv
