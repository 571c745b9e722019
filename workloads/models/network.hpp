// The layers that the models of `train` and `infer` are written with. A model states its forward pass and PyTorch's
// names for its parameters; the rest of a training step is derived.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "graph/backward.hpp"
#include "graph/builder.hpp"
#include "workloads/models/fold_batch_norm.hpp"

namespace gpubench::workloads {

class Network {
 public:
  struct Routines {
    graph::Builder setup;    // Fills the inputs.
    graph::Builder initial;  // Gives the parameters their first values.
    graph::Builder forward;  // Gets the layers and the loss.
  };

  struct Options {
    Precision precision = Precision::fp32;
    Layout layout = Layout::channels_last;
    std::uint64_t seed = 1;
    bool training = false;
    std::int64_t batch = 1;
    std::int64_t first_example = 0;  // Where the batch starts in the seeded streams of examples.
  };

  struct Input {
    TensorId tensor;
    Seeded values;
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

  struct Dense {
    Activation activation = Activation::none;
    TensorId add;  // Before the activation.
  };

  struct Gaussian {
    TensorId mean, log_variance;
  };

  // Only a network in training has more than the logits.
  struct Outputs {
    TensorId logits;
    TensorId loss, loss_scale;
    std::vector<graph::Gradient> gradients;  // Where the backward pass starts.
  };

  Network(const Routines& routines, const Options& options)
      : setup_(routines.setup), initial_(routines.initial), forward_(routines.forward), options_(options) {}

  TensorId images(std::int64_t side);
  TensorId binary_pixels(std::int64_t count);

  // A convolution and its batch norm: two ops in training, and one in inference.
  TensorId conv_norm(const std::string& conv_name, const std::string& norm_name, TensorId x, const ConvShape& shape,
                     const Norm& norm);
  TensorId max_pool(TensorId x);
  TensorId average_pool(TensorId x);
  TensorId linear(const std::string& name, TensorId x, std::int64_t outputs) { return linear(name, x, outputs, {}); }
  TensorId linear(const std::string& name, TensorId x, std::int64_t outputs, const Dense& dense);

  // Sequences are [batch * tokens, width].
  TensorId patches(TensorId images, int side);
  // Each sequence starts with a learnt token.
  TensorId add_positions(const std::string& token_name, const std::string& table_name, TensorId x);
  TensorId layer_norm(const std::string& name, TensorId x, float epsilon);
  // With the projection to queries, keys and values, but not the one after.
  TensorId self_attention(const std::string& name, TensorId x, std::int64_t heads);
  TensorId first_tokens(TensorId x);

  TensorId sample(const Gaussian& latent);

  Outputs with_cross_entropy(TensorId logits);
  Outputs with_elbo_loss(TensorId logits, TensorId targets, const Gaussian& latent);

  std::int64_t channels(TensorId x) const { return forward_[x].shape[1]; }
  // The examples themselves come first, then their noise or labels.
  const std::vector<Input>& inputs() const { return inputs_; }
  // In inference, without those of convolutions and batch norms, which the count includes.
  const std::vector<Parameter>& parameters() const { return parameters_; }
  std::int64_t parameter_count() const { return parameter_count_; }

  // Writes what `initial` leaves out: each batch norm's running statistics, or the convolution they are folded into.
  using StatisticsOf = std::function<RunningStatistics(const std::string& norm_name, std::int64_t channels)>;
  std::function<void(Program&, const Heartbeat&)> loader(const StatisticsOf& statistics_of) const;

 private:
  struct NormLayer {
    std::string name;
    std::int64_t channels = 0;
    std::function<void(Program&, const RunningStatistics&, const Heartbeat&)> load;
  };

  DType type() const { return storage_of(options_.precision); }
  Seeded parameter_values(const std::string& name, const Shape& shape, double factor = 1, double shift = 0);
  TensorId parameter(const std::string& name, const Shape& shape, double factor = 1, double shift = 0);
  TensorId input(const std::string& name, DType dtype, Shape example, const Seeded& values);
  TensorId batch_norm(const std::string& name, TensorId x, const Norm& norm);
  TensorId affine(const std::string& prefix, TensorId x, std::int64_t outputs, const Dense& dense);
  Outputs with_loss(TensorId logits, const std::vector<TensorId>& operands);

  graph::Builder setup_, initial_, forward_;
  Options options_;
  std::vector<Input> inputs_;
  std::vector<Parameter> parameters_;
  std::int64_t parameter_count_ = 0;
  std::vector<NormLayer> norms_;
};

// Each returns the logits, [batch, classes].
TensorId resnet50(Network& net, TensorId images, std::int64_t classes);
TensorId mobilenet_v2(Network& net, TensorId images, std::int64_t classes);
TensorId vit_b_16(Network& net, TensorId images, std::int64_t classes);
inline constexpr int kVitPatch = 16;

// Its logits are those of the pixels.
Network::Outputs vae(Network& net);

}  // namespace gpubench::workloads
