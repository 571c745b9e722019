// A fully connected variational autoencoder (Kingma and Welling, 2013) of binary images of 28 x 28 pixels.
#include "workloads/models/network.hpp"

namespace gpubench::workloads {
namespace {

constexpr std::int64_t kPixels = 784, kHidden = 200, kLatents = 100;

TensorId two_layers(Network& net, const std::string& name, TensorId x) {
  x = net.linear(name + "1", x, kHidden, {Activation::relu});
  return net.linear(name + "2", x, kHidden, {Activation::relu});
}

}  // namespace

Network::Outputs vae(Network& net) {
  const TensorId pixels = net.binary_pixels(kPixels);
  const TensorId encoded = two_layers(net, "enc", pixels);
  const Network::Gaussian latent{net.linear("mu", encoded, kLatents), net.linear("logvar", encoded, kLatents)};
  const TensorId logits = net.linear("out", two_layers(net, "dec", net.sample(latent)), kPixels);
  return net.with_elbo_loss(logits, pixels, latent);
}

}  // namespace gpubench::workloads
