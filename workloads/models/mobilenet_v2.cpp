// MobileNetV2 (Sandler et al., 2018) at width 1, without dropout.
#include <fmt/format.h>

#include <array>

#include "workloads/models/network.hpp"

namespace gpubench::workloads {
namespace {

struct Stage {
  std::int64_t expansion, channels;
  int blocks, stride;
};
constexpr std::array<Stage, 7> kStages = {
    {{1, 16, 1, 1}, {6, 24, 2, 2}, {6, 32, 3, 2}, {6, 64, 4, 2}, {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}}};

// The seeded gain and bias are moved so that values reach both corners of ReLU6.
TensorId conv_norm_relu6(Network& net, const std::string& name, TensorId x, const Network::ConvShape& shape) {
  return net.conv_norm(name + ".0", name + ".1", x, shape,
                       {.activation = Activation::relu6, .gain_factor = 1.5, .bias_shift = 3});
}

TensorId inverted_residual(Network& net, int number, TensorId x, const Stage& stage, int stride) {
  int layer = 0;
  const auto next_name = [&] { return fmt::format("features.{}.conv.{}", number, layer++); };
  const std::int64_t hidden = net.channels(x) * stage.expansion;
  TensorId y = stage.expansion == 1 ? x : conv_norm_relu6(net, next_name(), x, {hidden});
  y = conv_norm_relu6(net, next_name(), y, {.filters = hidden, .kernel = 3, .stride = stride, .depthwise = true});
  const std::string conv_name = next_name(), norm_name = next_name();
  const bool residual = stride == 1 && net.channels(x) == stage.channels;
  return net.conv_norm(conv_name, norm_name, y, {stage.channels}, {.add = residual ? x : TensorId{}});
}

}  // namespace

TensorId mobilenet_v2(Network& net, TensorId images, std::int64_t classes) {
  TensorId x = conv_norm_relu6(net, "features.0", images, {32, 3, 2});
  int number = 0;
  for (const Stage& stage : kStages) {
    for (int block = 0; block < stage.blocks; ++block) {
      x = inverted_residual(net, ++number, x, stage, block == 0 ? stage.stride : 1);
    }
  }
  x = conv_norm_relu6(net, "features.18", x, {1280});
  return net.linear("classifier.1", net.average_pool(x), classes);
}

}  // namespace gpubench::workloads
