// ResNet-50 (He et al., 2015), in torchvision's form: the stride is on each block's 3x3 convolution.
#include <fmt/format.h>

#include <array>

#include "workloads/models/network.hpp"

namespace gpubench::workloads {
namespace {

struct ResNetStage {
  std::int64_t width;
  int blocks, stride;
};
constexpr std::array<ResNetStage, 4> kResNetStages = {{{64, 3, 1}, {128, 4, 2}, {256, 6, 2}, {512, 3, 2}}};
constexpr std::int64_t kExpansion = 4;

TensorId bottleneck(Network& net, const std::string& name, TensorId x, std::int64_t width, int stride) {
  const std::int64_t wide = kExpansion * width;
  TensorId y = net.conv_norm(name + "conv1", name + "bn1", x, {width}, {Activation::relu});
  y = net.conv_norm(name + "conv2", name + "bn2", y, {width, 3, stride}, {Activation::relu});
  if (net.channels(x) != wide)
    x = net.conv_norm(name + "downsample.0", name + "downsample.1", x, {wide, 1, stride}, {});
  // A small last gain starts each block near the identity, which keeps the first steps stable.
  return net.conv_norm(name + "conv3", name + "bn3", y, {wide},
                       {.activation = Activation::relu, .add = x, .gain_factor = 0.1});
}

}  // namespace

TensorId resnet50(Network& net, TensorId images, std::int64_t classes) {
  TensorId x = net.max_pool(net.conv_norm("conv1", "bn1", images, {64, 7, 2}, {Activation::relu}));
  int number = 0;
  for (const ResNetStage& stage : kResNetStages) {
    ++number;
    for (int block = 0; block < stage.blocks; ++block) {
      x = bottleneck(net, fmt::format("layer{}.{}.", number, block), x, stage.width, block == 0 ? stage.stride : 1);
    }
  }
  return net.linear("fc", net.average_pool(x), classes);
}

}  // namespace gpubench::workloads
