#include <fmt/format.h>

#include "gpubench/errors.hpp"
#include "gpubench/workload.hpp"
#include "workloads/parameters.hpp"
#include "workloads/rotation.hpp"

namespace gpubench::workloads::conv {
namespace {

constexpr std::int64_t kMostChannels = 1 << 16;
constexpr std::int64_t kLargestSide = 1 << 14;

const auto kBatch = integer_parameter("batch", 64, "Images", 1 << 16);
const auto kChannels = integer_parameter("channels", 128, "Input channels", kMostChannels);
const auto kHeight = integer_parameter("height", 28, "Input height", kLargestSide);
const auto kWidth = integer_parameter("width", {}, "Input width (default: height)", kLargestSide);
const auto kFilters = integer_parameter("filters", 128, "Output channels", kMostChannels);
const auto kKernel = integer_parameter("kernel", 3, "Filter height and width", 64);
const auto kStride = integer_parameter("stride", 1, "Stride", 64).as_implied();
const auto kPad = integer_parameter("pad", {}, "Zeros on each side (default: kernel / 2)", 63, 0);
const auto kGroups =
    integer_parameter("groups", 1, "Groups; as many as channels is depthwise", kMostChannels).as_implied();
const auto kDtype = dtype_parameter({"fp32", "tf32", "fp16", "bf16"}, "Type of images and filters");
const auto kPass = choice_parameter<ConvPass>("pass", {"forward", "data", "filter"},
                                              "The output, or the gradient of the data or the filter")
                       .as_bare()
                       .as_implied();

std::string title(Params& params) {
  const std::int64_t kernel = take(params, kKernel);
  if (params[kPad] == kernel / 2) params.erase(kPad);
  return fmt::format("conv {0}x{1}x{2}x{3} filters={4}x{5}x{5}", take(params, kBatch), take(params, kChannels),
                     take(params, kHeight), take(params, kWidth), take(params, kFilters), kernel);
}

std::int64_t output_side(const Params& params, const Key<std::int64_t>& side) {
  return (params[side] + 2 * params[kPad] - params[kKernel]) / params[kStride] + 1;
}

void resolve(Case& benchmark) {
  Params& params = benchmark.params;
  const std::int64_t kernel = params[kKernel];
  if (!params.has(kWidth)) params.set(kWidth, params[kHeight]);
  if (!params.has(kPad)) params.set(kPad, kernel / 2);
  if (params[kPad] >= kernel) {
    throw BadInput(fmt::format("pad {} must be less than kernel {}", params[kPad], kernel));
  }
  for (const auto* side : {&kHeight, &kWidth}) {
    if (params[*side] + 2 * params[kPad] >= kernel) continue;
    throw BadInput(fmt::format("kernel {} is larger than the padded {}", kernel, side->name));
  }
  for (const auto* count : {&kChannels, &kFilters}) {
    if (params[*count] % params[kGroups] == 0) continue;
    throw BadInput(fmt::format("groups {} must divide {} {}", params[kGroups], count->name, params[*count]));
  }
  const double widest = std::max(params.number(kChannels), params.number(kFilters));
  if (params.number(kBatch) * params.number(kHeight) * params.number(kWidth) * widest > 0x1p48) {
    throw BadInput("batch x channels x height x width is over the limit of 2^48 elements");
  }
}

Job build(const Case& benchmark, const Target& target) {
  const Params& params = benchmark.params;
  const Precision precision = params[kDtype];
  const ConvPass pass = params[kPass];
  const std::int64_t batch = params[kBatch];
  const std::int64_t channels = params[kChannels];
  const std::int64_t filters = params[kFilters];
  const std::int64_t kernel = params[kKernel];
  const std::int64_t group_channels = channels / params[kGroups];
  const bool depthwise = group_channels == 1 && channels > 1;
  const Layout layout = depthwise ? Layout::channels_last : target.image_layout(precision);

  Job job{.headline = metric::tflops, .compute_unit = params.text(kDtype), .may_skip_multiplications = kernel > 1};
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
    step.emit(Conv{.x = tensor("x", ConvPass::data, {batch, channels, params[kHeight], params[kWidth]}),
                   .w = tensor("w", ConvPass::filter, {filters, group_channels, kernel, kernel}),
                   .y = tensor("y", ConvPass::forward,
                               {batch, filters, output_side(params, kHeight), output_side(params, kWidth)}),
                   .pass = pass,
                   .stride = static_cast<int>(params[kStride]),
                   .pad = static_cast<int>(params[kPad]),
                   .math = math_of(precision)});
    return answer;
  });
  job.work = {.flops = cost.flops, .bytes = cost.bytes};
  return job;
}

const Registration registration{{
    .name = "conv",
    .summary = "One pass of a 2-D convolution",
    .parameters = {kBatch, kChannels, kHeight, kWidth, kFilters, kKernel, kStride, kPad, kGroups, kDtype, kPass},
    .resolve = resolve,
    .build = build,
    .title = title,
}};

}  // namespace
}  // namespace gpubench::workloads::conv
