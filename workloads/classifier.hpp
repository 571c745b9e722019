// What `train` and `infer` share: an image classifier's parameters and forward pass.
#pragma once

#include <vector>

#include "gpubench/workload.hpp"
#include "workloads/models/network.hpp"

namespace gpubench {

std::vector<Parameter> classifier_parameters();

struct Classifier {
  Network network;
  TensorId images, logits;
};

// `setup` fills the images, `initial` the weights, and `forward` gets the layers. Fills in what the job knows of
// the model; its FLOPs are left to the caller.
Classifier add_classifier(Job& job, const Case& benchmark, const Target& target, bool training, const Builder& setup,
                          const Builder& initial, const Builder& forward);

}  // namespace gpubench
