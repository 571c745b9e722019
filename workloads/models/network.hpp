// The layers that image models are written with. A model states its forward pass and PyTorch's names for its
// parameters; the rest of a training step is derived.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/builder.hpp"

namespace gpubench {

class Network {
 public:
  struct Options {
    Precision precision = Precision::fp32;
    Layout layout = Layout::channels_last;
    std::uint64_t seed = 1;
    bool training = false;
  };

  struct Parameter {
    TensorId master;  // What the optimiser updates: fp32 when training.
    TensorId used;    // What the ops read: the master, or its 16-bit copy.
  };

  struct ConvShape {
    std::int64_t filters = 0;
    int kernel = 1;
    int stride = 1;
    bool depthwise = false;
  };

  struct Norm {
    Activation activation = Activation::none;
    TensorId add;
    double gain_factor = 1, bias_shift = 0;  // Applied to the seeded values.
  };

  // `initial` gets the ops that give parameters their first values, and `forward` the layers.
  Network(const Builder& initial, const Builder& forward, const Options& options)
      : initial_(initial), forward_(forward), options_(options) {}

  TensorId conv(const std::string& name, TensorId x, const ConvShape& shape);
  TensorId batch_norm(const std::string& name, TensorId x, const Norm& norm);
  TensorId max_pool(TensorId x);
  TensorId average_pool(TensorId x);
  TensorId linear(const std::string& name, TensorId x, std::int64_t outputs);

  std::int64_t channels(TensorId x) const { return forward_[x].shape[1]; }
  const std::vector<Parameter>& parameters() const { return parameters_; }
  std::int64_t parameter_count() const;
  // BatchNorm::running of every layer, which `initial` leaves unwritten.
  const std::vector<TensorId>& running_statistics() const { return running_statistics_; }

 private:
  DType type() const { return storage_of(options_.precision); }
  TensorId parameter(const std::string& name, const Shape& shape, double factor = 1, double shift = 0);

  Builder initial_, forward_;
  Options options_;
  std::vector<Parameter> parameters_;
  std::vector<TensorId> running_statistics_;
};

// Each returns the logits, [batch, classes].
TensorId resnet50(Network& net, TensorId images, std::int64_t classes);
TensorId mobilenet_v2(Network& net, TensorId images, std::int64_t classes);

}  // namespace gpubench
