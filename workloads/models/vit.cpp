// ViT-B/16 (Dosovitskiy et al., 2020), in torchvision's form and without dropout.
#include <fmt/format.h>

#include "workloads/models/network.hpp"

namespace gpubench::workloads {
namespace {

constexpr int kLayers = 12;
constexpr std::int64_t kWidth = 768, kHeads = 12, kMlpWidth = 3072;
constexpr float kVitEpsilon = 1e-6F;

TensorId encoder_layer(Network& net, const std::string& name, TensorId x) {
  TensorId y = net.layer_norm(name + "ln_1", x, kVitEpsilon);
  y = net.self_attention(name + "self_attention", y, kHeads);
  x = net.linear(name + "self_attention.out_proj", y, kWidth, {.add = x});

  y = net.layer_norm(name + "ln_2", x, kVitEpsilon);
  y = net.linear(name + "mlp.0", y, kMlpWidth, {Activation::gelu});
  return net.linear(name + "mlp.3", y, kWidth, {.add = x});
}

}  // namespace

TensorId vit_b_16(Network& net, TensorId images, std::int64_t classes) {
  TensorId x = net.linear("conv_proj", net.patches(images, kVitPatch), kWidth);
  x = net.add_positions("class_token", "encoder.pos_embedding", x);
  for (int layer = 0; layer < kLayers; ++layer) {
    x = encoder_layer(net, fmt::format("encoder.layers.encoder_layer_{}.", layer), x);
  }
  return net.linear("heads.head", net.layer_norm("encoder.ln", net.first_tokens(x), kVitEpsilon), classes);
}

}  // namespace gpubench::workloads
